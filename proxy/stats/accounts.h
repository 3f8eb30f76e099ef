// What all threads share of each user while `access` is set: the figures, and what `clients` and `rate` go by.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "proxy/stats/counters.h"

namespace ketamux::stats {

enum class User : uint8_t { requests, bytes_read, bytes_written, refusals, refused_clients, rate_waits };

constexpr auto describe(User /*table*/) {
  return std::to_array<Description>({
      {"requests", "Keys in the user's commands, and its commands with no key"},
      {"bytes_read", "Bytes read from its clients"},
      {"bytes_written", "Bytes written to its clients"},
      {"refusals", "Commands that `access` does not allow it"},
      {"refused_clients", "Its connections that were closed for being over its limit"},
      {"rate_waits", "Times that one of its clients was slowed down to its rate"},
  });
}

struct Account {
  explicit Account(size_t threads) : counters(threads) {}

  PerThread<User> counters;
  std::atomic<uint32_t> clients = 0;
  // When its keys so far would have been sent, had each waited for its turn at the user's rate.
  std::atomic<std::chrono::steady_clock::time_point> paid_until{};
  std::atomic<uint32_t> rate = 0;  // a debt at another rate is waived
};

class Accounts {
 public:
  using All = std::map<std::string, std::shared_ptr<Account>, std::less<>>;

  explicit Accounts(size_t threads) : threads_(threads) {}

  // Certificates may bring any number of names, so those that are not listed soon share one account.
  std::shared_ptr<Account> of(std::string_view user, bool is_listed) {
    constexpr size_t kMostAccounts = 2048;
    const std::lock_guard lock(mutex_);
    const bool has_own = is_listed || all_.contains(user) || all_.size() < kMostAccounts;
    std::shared_ptr<Account>& account = all_[std::string(has_own && !user.empty() ? user : "(others)")];
    if (!account) account = std::make_shared<Account>(threads_);
    return account;
  }

  [[nodiscard]] All all() const {
    const std::lock_guard lock(mutex_);
    return all_;
  }

 private:
  size_t threads_;
  mutable std::mutex mutex_;
  All all_;
};

}  // namespace ketamux::stats
