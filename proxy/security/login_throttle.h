// Slows down the guessing of passwords, however many connections it uses. Any thread may call it.
//
// Each pair of a host and a user has its own limit, so one application with an old password locks out no other.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

namespace ketamux::security {

class LoginThrottle {
 public:
  using Time = std::chrono::steady_clock::time_point;
  enum class Verdict : uint8_t { right, wrong, too_soon };

  // After a few wrong ones, one guess is checked in this time. A right password waits too, or its speed would tell.
  static constexpr std::chrono::milliseconds kInterval{100};

  LoginThrottle();

  Verdict judge(std::string_view host, std::string_view user, Time now, const std::function<bool()>& is_right);

 private:
  const uint64_t seed_;
  std::mutex mutex_;
  std::vector<Time> forgiven_at_;  // by a hash of the pair; empty until the first guess
};

}  // namespace ketamux::security
