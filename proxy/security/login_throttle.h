// Slows down the guessing of passwords, however many connections it uses. Any thread may call it.
//
// Each pair of a host and a user has its own limit, so one application with an old password locks out no other.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <random>
#include <string_view>
#include <vector>

#include "ring/xxh3.h"

namespace ketamux::security {

class LoginThrottle {
 public:
  using Time = std::chrono::steady_clock::time_point;
  enum class Verdict : uint8_t { right, wrong, too_soon };

  // After a few wrong ones, one guess is checked in this time. A right password waits too, or its speed would tell.
  static constexpr std::chrono::milliseconds kInterval{100};

  Verdict judge(std::string_view host, std::string_view user, Time now, const std::function<bool()>& is_right) {
    const uint64_t hash = XXH64(user.data(), user.size(), XXH64(host.data(), host.size(), seed_));
    const std::lock_guard lock(mutex_);
    forgiven_at_.resize(kSlots);
    Time& forgiven_at = forgiven_at_[hash % kSlots];
    if (forgiven_at - now >= kFreeGuesses * kInterval) return Verdict::too_soon;
    if (is_right()) return Verdict::right;
    forgiven_at = std::max(forgiven_at, now) + kInterval;
    return Verdict::wrong;
  }

 private:
  static constexpr size_t kSlots = 16384;
  static constexpr int kFreeGuesses = 5;

  const uint64_t seed_ = std::random_device()();
  std::mutex mutex_;
  std::vector<Time> forgiven_at_;  // by a hash of the pair; empty until the first guess
};

}  // namespace ketamux::security
