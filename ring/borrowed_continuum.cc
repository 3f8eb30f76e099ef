#include "ring/borrowed_continuum.h"

#include <unordered_map>

#include "ring/dialect.h"
#include "ring/points.h"

namespace ketamux::ring {
namespace {

// A lookup steps over the points of the lender's other members. This many fill two cache lines.
constexpr size_t kMostLentPointsForEachUsed = 16;

}  // namespace

// Walks both circles as if they were one.
class BorrowedContinuum::Walk {
 public:
  Walk(const Circles& circles, uint64_t position)
      : circles_(circles), lent_(*circles.lent, position), own_(circles.own, position) {
    choose();
  }

  [[nodiscard]] bool is_over() const { return is_at_own_ && own_.is_over(); }
  [[nodiscard]] uint64_t distance() const { return is_at_own_ ? own_.distance() : lent_.distance(); }
  [[nodiscard]] size_t member() const { return is_at_own_ ? own_.member() : lent_member(); }
  void advance() {
    (is_at_own_ ? own_ : lent_).advance();
    choose();
  }

 private:
  [[nodiscard]] size_t lent_member() const { return circles_.member_of_lent[lent_.member()]; }
  void choose() {
    while (!lent_.is_over() && lent_member() == kNobody) lent_.advance();
    is_at_own_ = lent_.is_over() || (!own_.is_over() && std::pair(own_.distance(), circles_.ranks[own_.member()]) <
                                                            std::pair(lent_.distance(), circles_.ranks[lent_member()]));
  }

  const Circles& circles_;
  Circle::Walk lent_;
  Circle::Walk own_;
  bool is_at_own_ = false;
};

std::unique_ptr<BorrowedContinuum> BorrowedContinuum::make(std::span<const Member> members, const Continuum& lender,
                                                           std::span<const Member> lender_members) {
  std::unordered_map<std::string_view, size_t> unclaimed;
  for (size_t i = 0; i < lender_members.size(); ++i) unclaimed.emplace(lender_members[i].hashed_name(), i);

  std::vector<size_t> member_of_lent(lender_members.size(), kNobody);
  std::vector<size_t> not_lent;
  std::vector<size_t> ranks(members.size());
  size_t rank = 0;
  for (const size_t member : dialect_of(Style::native).sorted(members)) {
    ranks[member] = rank++;
    if (const auto same = unclaimed.extract(members[member].hashed_name())) {
      member_of_lent[same.mapped()] = member;
    } else {
      not_lent.push_back(member);
    }
  }
  const size_t lent = members.size() - not_lent.size();
  if (lent == 0 || lent * kMostLentPointsForEachUsed < lender_members.size()) return nullptr;

  const LiveWeights weights(weights_of(members));
  return std::make_unique<BorrowedContinuum>(
      std::make_shared<Circles>(Circles{lender.circle(), std::move(member_of_lent), native_circle(members, not_lent),
                                        std::move(ranks), weights}),
      weights);
}

BorrowedContinuum::BorrowedContinuum(std::shared_ptr<const Circles> circles, LiveWeights weights)
    : circles_(std::move(circles)), weights_(std::move(weights)) {}

size_t BorrowedContinuum::owner(std::string_view key) const {
  return nearest_member(Walk(*circles_, hash_(key)), weights_);
}

size_t BorrowedContinuum::owner_among(std::string_view key, const Eligible& eligible) const {
  return nearest_member(Walk(*circles_, hash_(key)), weights_, eligible);
}

std::vector<double> BorrowedContinuum::shares() const {
  return shares_of_circle([this](uint64_t at) { return Walk(*circles_, at); }, weights_, Continuum::kFullCircle);
}

std::vector<Arc> BorrowedContinuum::arcs() const {
  return arcs_of_circle([this](uint64_t at) { return Walk(*circles_, at); }, weights_, Continuum::kFullCircle);
}

size_t BorrowedContinuum::bytes() const {
  return circles_->own.bytes() + heap_of(circles_->member_of_lent) + heap_of(circles_->ranks) +
         2 * heap_of(weights_.of);
}

std::unique_ptr<BorrowedContinuum> BorrowedContinuum::narrowed_to(const LiveSet& live) const {
  return std::make_unique<BorrowedContinuum>(circles_, circles_->full_weights.narrowed_to(live));
}

}  // namespace ketamux::ring
