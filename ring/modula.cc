#include "ring/modula.h"

#include <algorithm>

#include "ring/dialect.h"
#include "ring/xxh3.h"

namespace ketamux::ring {

Modula::Modula(const Settings& settings, std::span<const Member> members, const LiveSet& live)
    : function_(settings.style == Style::native ? nullptr : &function_of(settings.hash)), members_(members.size()) {
  const Dialect& dialect = dialect_of(settings.style);
  const Entries entries(members);
  uint64_t end = 0;
  for (const size_t entry : dialect.sorted(entries.all)) {
    const size_t member = entries.member_of[entry];
    if (live[member] || keeps_places_on_failure(settings)) end += dialect.has_weights() ? entries.all[entry].weight : 1;
    if (live[member]) slots_.push_back({end, member});
  }
  // Slots that are kept go to the next live member.
  if (!slots_.empty() && slots_.back().end != end) slots_.push_back({end, slots_.front().member});
}

size_t Modula::slot_of(std::string_view key) const {
  const uint64_t hash = function_ == nullptr ? xxh3(key) : function_->hash(key);
  return std::ranges::upper_bound(slots_, hash % slots_.back().end, {}, &Arc::end) - slots_.begin();
}

size_t Modula::owner_among(std::string_view key, const Eligible& eligible) const {
  const size_t first = slots_.empty() ? 0 : slot_of(key);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const size_t member = slots_[(first + i) % slots_.size()].member;
    if (eligible(member)) return member;
  }
  return kNobody;
}

// A narrow hash may not come round to every slot equally often.
std::vector<double> Modula::shares() const {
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

}  // namespace ketamux::ring
