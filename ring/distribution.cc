#include "ring/distribution.h"

namespace ketamux::ring {

Entries::Entries(std::span<const Member> members) {
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i].is_spare) continue;
    all.push_back(members[i]);
    for (const Alias& alias : members[i].aliases) all.push_back({alias.name, alias.weight});
    member_of.resize(all.size(), i);
  }
}

std::vector<uint32_t> weights_of(std::span<const Member> members) {
  std::vector<uint32_t> weights;
  weights.reserve(members.size());
  for (const Member& member : members) weights.push_back(member.weight);
  return weights;
}

std::vector<double> weight_shares(std::span<const Member> members, const LiveSet& live) {
  double total = 0;
  for (size_t i = 0; i < members.size(); ++i) total += live[i] ? members[i].weight : 0;
  std::vector<double> shares(members.size());
  for (size_t i = 0; i < members.size(); ++i) shares[i] = live[i] ? members[i].weight / total : 0;
  return shares;
}

}  // namespace ketamux::ring
