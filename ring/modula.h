// The key's hash modulo the total weight: even, but any change of members moves nearly every key.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ring/dialect.h"
#include "ring/xxh3.h"

namespace ketamux::ring {

class Modula final : public Distribution {
 public:
  Modula(const Settings& settings, std::span<const Member> members, const LiveSet& live)
      : function_(settings.style == Style::native ? nullptr : &function_of(settings.hash)), members_(members.size()) {
    const Dialect& dialect = dialect_of(settings.style);
    const Entries entries(members);
    uint64_t end = 0;
    for (const size_t entry : dialect.sorted(entries.all)) {
      const size_t member = entries.member_of[entry];
      if (live[member] || keeps_places_on_failure(settings))
        end += dialect.has_weights() ? entries.all[entry].weight : 1;
      if (live[member]) slots_.push_back({end, member});
    }
    // Slots that are kept go to the next live member.
    if (!slots_.empty() && slots_.back().end != end) slots_.push_back({end, slots_.front().member});
  }

  [[nodiscard]] size_t owner(std::string_view key) const override {
    return slots_.empty() ? kNobody : slots_[slot_of(key)].member;
  }

  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override {
    const size_t first = slots_.empty() ? 0 : slot_of(key);
    for (size_t i = 0; i < slots_.size(); ++i) {
      const size_t member = slots_[(first + i) % slots_.size()].member;
      if (eligible(member)) return member;
    }
    return kNobody;
  }

  // A narrow hash may not come round to every slot equally often.
  [[nodiscard]] std::vector<double> shares() const override {
    const uint64_t range = function_ == nullptr ? UINT64_MAX : function_->range;
    std::vector<double> shares(members_);
    uint64_t start = 0;
    for (const auto& [end, member] : slots_) {
      const uint64_t total = slots_.back().end;
      const uint64_t values = range / total * (end - start) + std::clamp(range % total, start, end) - start;
      shares[member] += static_cast<double>(values) / static_cast<double>(range);
      start = end;
    }
    return shares;
  }

  [[nodiscard]] std::vector<Arc> arcs() const override { return slots_; }
  [[nodiscard]] size_t bytes() const override { return heap_of(slots_); }

 private:
  [[nodiscard]] size_t slot_of(std::string_view key) const {
    const uint64_t hash = function_ == nullptr ? xxh3(key) : function_->hash(key);
    return std::ranges::upper_bound(slots_, hash % slots_.back().end, {}, &Arc::end) - slots_.begin();
  }

  const HashFunction* function_;  // null for the native style, which takes all 64 bits of its hash
  size_t members_;
  std::vector<Arc> slots_;
};

}  // namespace ketamux::ring
