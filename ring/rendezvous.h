// Highest random weight: every member draws a number for the key, and the best draw for its weight wins.
#pragma once

#include "ring/distribution.h"

namespace ketamux::ring {

class Rendezvous final : public Distribution {
 public:
  Rendezvous(std::vector<Member> members, LiveSet live);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] std::vector<double> shares() const override { return weight_shares(members_, live_); }
  [[nodiscard]] std::unique_ptr<Distribution> rebuilt_with(const LiveSet& live) const override {
    return std::make_unique<Rendezvous>(members_, live);
  }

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

  std::vector<Member> members_;
  LiveSet live_;
  std::vector<WeightClass> classes_;
};

}  // namespace ketamux::ring
