#include "proxy/control/discovery/entry_watch.h"

namespace ketamux::discovery {
namespace {

// While nobody has been found, so that a proxy which starts beside its servers soon serves.
constexpr std::chrono::seconds kFirstRetries(1);

void sift(LookupResult& result, const conf::Config& config) {
  if (result.members.empty()) return;
  std::erase_if(result.members, [&](const Node& member) { return config.is_own_address(member.address); });
  if (result.members.empty()) result.error = "it leads only to the proxy itself";
  if (result.members.size() > conf::kMaxBackends)
    result = {.error = fmt::format("it has more than {} members", conf::kMaxBackends)};
}

}  // namespace

EntryWatch::EntryWatch(net::ThreadContext& thread, net::DnsResolver& resolver, conf::Discovery entry,
                       std::function<void()> on_answer)
    : loop_(thread.loop),
      entry_(std::move(entry)),
      on_answer_(std::move(on_answer)),
      lookup_(thread, resolver),
      next_(loop_) {}

void EntryWatch::configure(ConfigPtr config, size_t pool) {
  if (config_ && config_->dns.refresh != config->dns.refresh) next_.raise();
  config_ = std::move(config);
  pool_ = pool;
  if (tasks_.empty()) tasks_.start(keep_looking());
}

base::Task<> EntryWatch::keep_looking() {
  for (next_.set({});;) {
    co_await next_.wait();
    const ConfigPtr config = config_;
    LookupResult result = co_await lookup_.run(entry_, config->pools[pool_]);
    sift(result, *config);
    log::debug("discovery by {} found {} members{}{}", entry_.name, result.members.size(),
               result.error.empty() ? "" : ": ", result.error);
    if (!result.members.empty()) roll_.take(result, loop_.now());
    has_an_answer_ = true;
    error_ = std::move(result.error);
    const net::Duration refresh = config_->dns.refresh;
    next_.set(roll_.members().empty() ? std::min<net::Duration>(refresh, kFirstRetries) : refresh);
    on_answer_();
  }
}

}  // namespace ketamux::discovery
