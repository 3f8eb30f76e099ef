// mcrouter's placement: a key gives a number, which counts through the members as they are listed. Names play no part.
//
// With replicas, each zone is such a list of its own, as each of mcrouter's pools is. The keys of a member that is not
// live are dealt evenly to the others of its list, and no other key moves.
#pragma once

#include "ring/distribution.h"
#include "ring/settings.h"

namespace ketamux::ring {

class Numbered final : public Distribution {
 public:
  Numbered(const Settings& settings, std::span<const Member> members, LiveSet live);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] size_t bytes() const override { return live_.size() * sizeof(size_t); }

 private:
  template <typename Admit>
  size_t first_for(std::string_view key, const Admit& admits) const;

  Method method_;
  std::vector<std::vector<size_t>> lists_;
  LiveSet live_;
};

}  // namespace ketamux::ring
