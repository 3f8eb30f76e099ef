#include "proxy/pool/link.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {
namespace {

constexpr size_t kMostAbandoned = 8;
// Idle connections are checked as often as the server is probed, but a short interval is not to multiply by the
// threads.
constexpr std::chrono::milliseconds kShortestIdleCheck(500);

}  // namespace

Link::Link(net::ThreadContext& thread, size_t worker, ServerId id, std::shared_ptr<Server> server)
    : thread_(thread),
      server_(std::move(server)),
      counters_(server_->counters[worker]),
      lanes_(thread, counters_, *this),
      pace_(*this, thread.loop),
      id_(id) {}

void Link::configure(const ServerView& view, bool has_left, const conf::Pool& pool, const conf::Limits& limits,
                     const backend::Permit* permit) {
  is_up_ = view.is_up;
  cas_offset_ = view.cas_offset;
  if (!has_left || !credentials_) credentials_ = backend::Credentials::of(pool.access, view.address, view.host_name);
  timeout_ = pool.timeout;
  lanes_.configure({.endpoint = view.endpoint,
                    .timeout = pool.timeout,
                    .most_value_bytes = limits.largest_value(),
                    .longest_idle = std::max(pool.health.interval, kShortestIdleCheck),
                    .credentials = *credentials_,
                    .permit = permit});
}

void Link::start(backend::Call& call) {
  if (!call.request().is_housekeeping) count(stats::Backend::requests);
  lanes_.lane_for(call.request()).start(call);
}

void Link::count_failure(Failure failure) {
  count(stats::Backend::requests);
  counters_.count_failure(failure);
}

void Link::call_behind_writes(std::vector<backend::Call>& calls) {
  lanes_.for_each([&](backend::Connection& lane) {
    bool has_writes = false;
    lane.exchange().for_each_write([&](const Request& /*write*/, bool /*may_run*/) { has_writes = true; });
    if (!has_writes) return;
    backend::Call& call = calls.emplace_back(thread_, protocol::kVersionCommand);
    call.request().is_housekeeping = true;
    lane.start(call);
  });
}

void Link::doubt_writes(const std::function<bool(std::string_view key)>& has_left) {
  auto doubt = std::make_unique<freshness::Doubt>(journal());
  lanes_.for_each([&](const backend::Connection& lane) {
    lane.exchange().for_each_write([&](const Request& write, bool /*may_run*/) {
      if (has_left(write.key())) doubt->add(write.key(), fails_harmlessly(write.command()));
    });
  });
  if (!doubt->empty()) doubts_.start(hold_doubt(std::move(doubt)));
}

base::Task<> Link::hold_doubt(std::unique_ptr<freshness::Doubt> doubt) {
  std::vector<backend::Call> behind;
  call_behind_writes(behind);
  for (const backend::Call& call : behind) co_await call.wait();
  doubt.reset();
}

void Link::on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) {
  if (fault.failure == Failure::timeout) timed_out_at_ = fault.ended;
  const auto entry = abandoned_.emplace(abandoned_.end());
  AbandonedConnection& old = entry->emplace(thread_, *server_, [this, entry] { abandoned_.erase(entry); });
  exchange.for_each_write([&](const Request& write, bool may_run) {
    const bool is_harmless = fails_harmlessly(write.command());
    if (may_run && socket) return old.doubt().add(write.key(), is_harmless);
    if (!is_harmless) journal().record(write.key());
  });
  if (old.doubt().empty()) {
    abandoned_.erase(entry);
  } else {
    old.watch(std::move(socket));
  }
  if (abandoned_.size() > kMostAbandoned) {
    (*std::next(abandoned_.begin()))->absorb(*abandoned_.front());
    abandoned_.pop_front();
  }
  server_->report([fault](Server::Watcher& watcher) { watcher.on_fault(fault); });
}

}  // namespace ketamux::pool
