// A native continuum that is kept only to look up where keys once were. It places keys exactly as the ordinary one
// would, but reads most of its points from a newer ring's circle, and holds only those that the newer one lacks.
#pragma once

#include "ring/continuum.h"

namespace ketamux::ring {

class BorrowedContinuum final : public Distribution {
 public:
  // Null if the two have no member in common, or if `lender` is so much larger that lookups would be slow.
  static std::unique_ptr<BorrowedContinuum> make(std::span<const Member> members, const Continuum& lender,
                                                 std::span<const Member> lender_members);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] std::vector<Arc> arcs() const override;
  [[nodiscard]] size_t bytes() const override;
  // The same points, of which only those of the live members count.
  [[nodiscard]] std::unique_ptr<BorrowedContinuum> narrowed_to(const LiveSet& live) const;

  struct Circles {
    std::shared_ptr<const Circle> lent;
    std::vector<size_t> member_of_lent;  // for each of the lender's members, its index here or kNobody
    Circle own;
    std::vector<size_t> ranks;  // of points at one position, that of the member with the lower rank comes first
    LiveWeights full_weights;
  };
  BorrowedContinuum(std::shared_ptr<const Circles> circles, LiveWeights weights);

 private:
  class Walk;

  std::shared_ptr<const Circles> circles_;
  KeyHash hash_ = function_of(Hash::xxh3).hash;
  LiveWeights weights_;
};

}  // namespace ketamux::ring
