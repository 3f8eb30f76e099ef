// The question that every way of spreading keys answers: which member owns this key?
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ketamux::ring {

// A further entry of twemproxy's list for the same server.
struct Alias {
  std::string name;
  uint32_t weight = 1;

  bool operator==(const Alias&) const = default;
};

struct Member {
  std::string name;
  uint32_t weight = 1;
  std::string label;  // what is hashed, if not the name
  std::string zone;
  bool is_spare = false;  // it owns no keys, and takes those of members that are not live
  std::vector<Alias> aliases;

  [[nodiscard]] std::string_view hashed_name() const { return label.empty() ? name : label; }

  bool operator==(const Member&) const = default;
};

// Keeps a weight times a 40-bit distance within 64 bits.
constexpr uint32_t kMaxWeight = 1'000'000;

// The owner of every key when no member is live.
constexpr size_t kNobody = std::numeric_limits<size_t>::max();

// One flag for each member, in the order of the member list.
using LiveSet = std::vector<bool>;

// The hash values from the end of the arc before it up to `end`, which is left out.
struct Arc {
  uint64_t end;
  size_t member;
};

// Narrows a lookup to some of the live members.
using Eligible = std::function<bool(size_t member)>;

// Immutable. An owner is an index into the full member list, whichever members are live.
class Distribution {
 public:
  virtual ~Distribution() = default;

  [[nodiscard]] virtual size_t owner(std::string_view key) const = 0;
  // The member that comes first for the key among the eligible, or kNobody.
  [[nodiscard]] virtual size_t owner_among(std::string_view key, const Eligible& eligible) const = 0;
  // Each member's part of the key space, from 0 to 1.
  [[nodiscard]] virtual std::vector<double> shares() const = 0;
  // The owners of all hash values, as a pattern that repeats. Empty where there is no such pattern.
  [[nodiscard]] virtual std::vector<Arc> arcs() const { return {}; }
  // About the heap that it holds, less what it has borrowed.
  [[nodiscard]] virtual size_t bytes() const = 0;
};

template <typename T>
size_t heap_of(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

// The list as another program has it: an entry for each member and for each of its aliases, and none for a spare.
struct Entries {
  explicit Entries(std::span<const Member> members) {
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i].is_spare) continue;
      all.push_back(members[i]);
      for (const Alias& alias : members[i].aliases) all.push_back({alias.name, alias.weight});
      member_of.resize(all.size(), i);
    }
  }

  std::vector<Member> all;
  std::vector<size_t> member_of;
};

inline std::vector<uint32_t> weights_of(std::span<const Member> members) {
  std::vector<uint32_t> weights;
  weights.reserve(members.size());
  for (const Member& member : members) weights.push_back(member.weight);
  return weights;
}

// Each live member's weight as a part of all the live weight.
inline std::vector<double> weight_shares(std::span<const Member> members, const LiveSet& live) {
  double total = 0;
  for (size_t i = 0; i < members.size(); ++i) total += live[i] ? members[i].weight : 0;
  std::vector<double> shares(members.size());
  for (size_t i = 0; i < members.size(); ++i) shares[i] = live[i] ? members[i].weight / total : 0;
  return shares;
}

}  // namespace ketamux::ring
