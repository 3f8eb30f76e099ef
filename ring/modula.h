// The key's hash modulo the total weight: even, but any change of members moves nearly every key.
#pragma once

#include <span>
#include <vector>

#include "ring/distribution.h"
#include "ring/settings.h"

namespace ketamux::ring {

class Modula final : public Distribution {
 public:
  Modula(const Settings& settings, std::span<const Member> members, const LiveSet& live);

  [[nodiscard]] size_t owner(std::string_view key) const override {
    return slots_.empty() ? kNobody : slots_[slot_of(key)].member;
  }
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] std::vector<Arc> arcs() const override { return slots_; }
  [[nodiscard]] size_t bytes() const override { return heap_of(slots_); }

 private:
  [[nodiscard]] size_t slot_of(std::string_view key) const;

  const HashFunction* function_;  // null for the native style, which takes all 64 bits of its hash
  size_t members_;
  std::vector<Arc> slots_;
};

}  // namespace ketamux::ring
