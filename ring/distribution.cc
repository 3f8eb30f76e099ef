#include "ring/distribution.h"

#include <algorithm>
#include <numeric>

namespace ketamux::ring {

std::vector<size_t> order_by_name(std::span<const Member> members) {
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) { return members[a].name < members[b].name; });
  return order;
}

std::vector<double> weight_shares(std::span<const Member> members, const LiveSet& live) {
  double total = 0;
  for (size_t i = 0; i < members.size(); ++i) total += live[i] ? members[i].weight : 0;
  std::vector<double> shares(members.size());
  for (size_t i = 0; i < members.size(); ++i) shares[i] = live[i] ? members[i].weight / total : 0;
  return shares;
}

}  // namespace ketamux::ring
