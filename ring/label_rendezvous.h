// pymemcache's rendezvous: the highest hash of a member's label and the key wins. It has no weights.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ring/distribution.h"

namespace ketamux::ring {

class LabelRendezvous final : public Distribution {
 public:
  LabelRendezvous(std::span<const Member> members, const LiveSet& live);

  [[nodiscard]] size_t owner(std::string_view key) const override {
    return owner_among(key, [](size_t /*member*/) { return true; });
  }
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] size_t bytes() const override { return heap_of(entrants_); }

 private:
  struct Entrant {
    std::string prefix;
    size_t member;
  };

  size_t members_;
  std::vector<Entrant> entrants_;
};

}  // namespace ketamux::ring
