// Keeps the roll of one entry of one pool up to date. A lookup that fails or finds nobody changes nothing.
#pragma once

#include "conf/plural.h"
#include "proxy/base/log.h"
#include "proxy/control/discovery/lookup.h"
#include "proxy/control/discovery/roll.h"
#include "proxy/net/alarm.h"

namespace ketamux::discovery {

using ConfigPtr = std::shared_ptr<const conf::Config>;

class EntryWatch {
 public:
  // `on_answer` is called after each lookup, and must not destroy this.
  EntryWatch(net::ThreadContext& thread, net::DnsResolver& resolver, conf::Discovery entry,
             std::function<void()> on_answer)
      : loop_(thread.loop),
        entry_(std::move(entry)),
        on_answer_(std::move(on_answer)),
        lookup_(thread, resolver),
        next_(loop_) {}

  // The first call starts it.
  void configure(ConfigPtr config, size_t pool) {
    if (config_ && config_->dns.refresh != config->dns.refresh) next_.raise();
    config_ = std::move(config);
    pool_ = pool;
    if (tasks_.empty()) tasks_.start(keep_looking());
  }

  Roll& roll() { return roll_; }
  [[nodiscard]] bool has_an_answer() const { return has_an_answer_; }
  // Of the last lookup. Empty if that found members.
  [[nodiscard]] const std::string& error() const { return error_; }
  [[nodiscard]] base::MemoryPool& memory() const { return lookup_.memory(); }

 private:
  // While nobody has been found, so that a proxy which starts beside its servers soon serves.
  static constexpr std::chrono::seconds kFirstRetries{1};

  static void sift(LookupResult& result, const conf::Config& config) {
    if (result.members.empty()) return;
    std::erase_if(result.members, [&](const Node& member) { return config.is_own_address(member.address); });
    if (result.members.empty()) result.error = "it leads only to the proxy itself";
    if (result.members.size() > conf::kMaxBackends)
      result = {.error = fmt::format("it has more than {} members", conf::kMaxBackends)};
  }

  base::Task<> keep_looking() {
    for (next_.set({});;) {
      co_await next_.wait();
      const ConfigPtr config = config_;
      LookupResult result = co_await lookup_.run(entry_, config->pools[pool_]);
      sift(result, *config);
      log::debug("discovery by {} found {}{}{}", entry_.name, conf::plural(result.members.size(), "member"),
                 result.error.empty() ? "" : ": ", result.error);
      if (!result.members.empty()) roll_.take(result, loop_.now());
      has_an_answer_ = true;
      error_ = std::move(result.error);
      const net::Duration refresh = config_->dns.refresh;
      next_.set(roll_.members().empty() ? std::min<net::Duration>(refresh, kFirstRetries) : refresh);
      on_answer_();
    }
  }

  net::Loop& loop_;
  const conf::Discovery entry_;
  std::function<void()> on_answer_;
  ConfigPtr config_;
  size_t pool_ = 0;
  Lookup lookup_;
  Roll roll_;
  bool has_an_answer_ = false;
  std::string error_ = "no answer in time";
  net::Alarm next_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::discovery
