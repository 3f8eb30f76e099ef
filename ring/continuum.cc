#include "ring/continuum.h"

namespace ketamux::ring {

Continuum::Continuum(Circle circle, std::vector<uint32_t> weights, KeyHash hash)
    : circle_(std::make_shared<Circle>(std::move(circle))),
      table_(std::make_shared<PointTable>(*circle_, weights.size())),
      full_weights_(std::make_shared<LiveWeights>(std::move(weights))),
      hash_(hash),
      weights_(*full_weights_) {}

Continuum::Continuum(const std::vector<Point>& points, const std::vector<uint32_t>& weights, KeyHash hash,
                     uint64_t circumference)
    : Continuum(Circle(points, weights.size(), circumference), weights, hash) {}

size_t Continuum::walk_from(uint64_t position) const {
  return nearest_member(Circle::Walk(*circle_, position), weights_);
}

size_t Continuum::owner_among(std::string_view key, const Eligible& eligible) const {
  return owner_among_at(hash_(key), eligible);
}

std::vector<double> Continuum::shares() const {
  return shares_of_circle([this](uint64_t at) { return Circle::Walk(*circle_, at); }, weights_,
                          circle_->circumference());
}

std::vector<Arc> Continuum::arcs() const {
  return arcs_of_circle([this](uint64_t at) { return Circle::Walk(*circle_, at); }, weights_, circle_->circumference());
}

size_t Continuum::bytes() const { return circle_->bytes() + table_->bytes() + 2 * heap_of(weights_.of); }

std::unique_ptr<Continuum> Continuum::narrowed_to(const LiveSet& live) const {
  auto narrowed = std::make_unique<Continuum>(*this);
  narrowed->weights_ = full_weights_->narrowed_to(live);
  return narrowed;
}

}  // namespace ketamux::ring
