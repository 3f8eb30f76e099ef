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

void Link::configure(const ServerView& view, Role role, const conf::Pool& pool, const conf::Limits& limits,
                     const backend::Permit* permit) {
  is_up_ = role.is_in_service;
  is_near_ = role.is_near;
  joined_ = view.joined;
  process_in_view_ = view.process;
  cas_offset_ = view.cas_offset;
  if (!role.has_left || !credentials_)
    credentials_ = backend::Credentials::of(pool.access, view.address, view.host_name);
  timeout_ = pool.timeout;
  lanes_.configure({.endpoint = view.endpoint,
                    .timeout = pool.timeout,
                    .most_value_bytes = limits.largest_value(),
                    .longest_idle = std::max(pool.health.interval, kShortestIdleCheck),
                    .credentials = *credentials_,
                    .permit = permit,
                    .asks_for_process = role.minds_restarts && view.process,
                    .is_in_service = is_up_});
}

void Link::give_up() {
  is_up_ = false;
  lanes_.for_each([](backend::Connection& lane) { lane.give_up(); });
}

void Link::start(backend::Call& call) {
  if (!call.request().is_housekeeping) count(stats::Backend::requests);
  lanes_.lane(call.request().is_bulky).start(call);
}

void Link::count_failure(Failure failure) {
  count(stats::Backend::requests);
  counters_.count_failure(failure);
}

void Link::call_behind_writes(const std::function<bool(std::string_view key)>& is_chosen,
                              std::vector<backend::Call>& calls) {
  lanes_.for_each([&](backend::Connection& lane) {
    bool has_writes = false;
    lane.exchange().for_each_write(
        [&](const Request& write, bool /*may_run*/) { has_writes = has_writes || is_chosen(write.key()); });
    if (!has_writes) return;
    backend::Call& call = calls.emplace_back(thread_, protocol::kVersionCommand);
    call.request().is_housekeeping = true;
    lane.start(call);
  });
}

void Link::on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) {
  server_->report([fault](Server::Watcher& watcher) { watcher.on_fault(fault); });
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
}

}  // namespace ketamux::pool
