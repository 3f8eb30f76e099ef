#include "proxy/security/login_throttle.h"

#include <xxhash.h>

#include <random>

namespace ketamux::security {
namespace {

constexpr size_t kSlots = 16384;
constexpr int kFreeGuesses = 5;

}  // namespace

LoginThrottle::LoginThrottle() : seed_(std::random_device()()) {}

LoginThrottle::Verdict LoginThrottle::judge(std::string_view host, std::string_view user, Time now,
                                            const std::function<bool()>& is_right) {
  const uint64_t hash = XXH64(user.data(), user.size(), XXH64(host.data(), host.size(), seed_));
  const std::lock_guard lock(mutex_);
  forgiven_at_.resize(kSlots);
  Time& forgiven_at = forgiven_at_[hash % kSlots];
  if (forgiven_at - now >= kFreeGuesses * kInterval) return Verdict::too_soon;
  if (is_right()) return Verdict::right;
  forgiven_at = std::max(forgiven_at, now) + kInterval;
  return Verdict::wrong;
}

}  // namespace ketamux::security
