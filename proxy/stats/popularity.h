// How often each of the commonest keys has been read lately, at once and in a few instructions. One thread's.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace ketamux::stats {

// Keys that share a slot wear each other's count down, so only one that outweighs the rest gets a high one.
template <size_t slots>
class Popularity {
 public:
  using Clock = std::chrono::steady_clock;

  // Counts halve with each span.
  explicit Popularity(Clock::duration span) : span_(span) {}

  // Returns the key's count, with this read.
  uint32_t count(uint32_t hash, Clock::time_point now) {
    if (now >= span_ends_) age(now);
    Slot& slot = slots_[hash % slots];
    if (slot.hash == hash) return ++slot.count;
    slot = slot.count > 1 ? Slot{slot.hash, slot.count - 1} : Slot{hash, 1};
    return 1;
  }
  // The same for one that counts as `amount`.
  uint32_t weigh(uint32_t hash, uint64_t amount, Clock::time_point now) {
    if (now >= span_ends_) age(now);
    const auto capped = [](uint64_t number) { return static_cast<uint32_t>(std::min<uint64_t>(number, UINT32_MAX)); };
    Slot& slot = slots_[hash % slots];
    if (slot.hash == hash) return slot.count = capped(slot.count + amount);
    slot = slot.count > amount ? Slot{slot.hash, capped(slot.count - amount)} : Slot{hash, capped(amount)};
    return capped(amount);
  }
  void forget(uint32_t hash) {
    if (slots_[hash % slots].hash == hash) slots_[hash % slots] = {};
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t count = 0;
  };

  [[gnu::noinline]] void age(Clock::time_point now) {
    const auto halvings = std::min<Clock::rep>((now - span_ends_) / span_ + 1, 31);
    for (Slot& slot : slots_) slot.count >>= halvings;
    span_ends_ = now + span_;
  }

  Clock::duration span_;
  Clock::time_point span_ends_;
  std::array<Slot, slots> slots_{};
};

}  // namespace ketamux::stats
