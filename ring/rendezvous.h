// Highest random weight: every member draws a number for the key, and the best draw for its weight wins.
#pragma once

#include "ring/distribution.h"

namespace ketamux::ring {

class Rendezvous final : public Distribution {
 public:
  Rendezvous(std::span<const Member> members, const LiveSet& live);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override { return shares_; }
  [[nodiscard]] size_t bytes() const override { return heap_of(shares_) + shares_.size() * sizeof(Entrant); }

 private:
  struct Entrant {
    uint64_t name_hash;
    size_t member;
  };
  // Members of one weight compare by their draws alone, which spares all but the best a logarithm.
  struct WeightClass {
    uint64_t weight;
    std::vector<Entrant> entrants;
  };

  template <typename Admit>
  size_t winner(std::string_view key, const Admit& admits) const;

  std::vector<double> shares_;
  std::vector<WeightClass> classes_;
};

}  // namespace ketamux::ring
