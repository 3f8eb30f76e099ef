#include "proxy/pool/link.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {
namespace {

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
      id_(id),
      abandoned_(thread, *server_) {}

void Link::configure(const ServerView& view, const Role& role, const conf::Pool& pool, const conf::Limits& limits,
                     const Standing& standing) {
  is_up_ = view.is_up;
  is_cut_off_ = standing.is_cut_off;
  is_near_ = role.is_near;
  abandoned_.set_client_keys(role.client_keys);
  joined_ = view.joined;
  process_in_view_ = view.process;
  cas_offset_ = view.identity;
  if (!role.has_left || !credentials_)
    credentials_ = backend::Credentials::of(pool.access, view.address, view.host_name);
  timeout_ = pool.timeout;
  lanes_.configure({.endpoint = view.endpoint,
                    .timeout = pool.timeout,
                    .most_value_bytes = limits.largest_value(),
                    .longest_idle = std::max(pool.health.interval, kShortestIdleCheck),
                    .credentials = *credentials_,
                    .permit = standing.permit,
                    .asks_for_process = static_cast<bool>(view.process),
                    .is_in_service = is_up_});
}

void Link::give_up() {
  is_up_ = false;
  abandoned_.overlook_own_deletes();
  lanes_.for_each([](backend::Connection& lane) { lane.give_up(); });
}

void Link::start(backend::Call& call) {
  backend::Connection& lane = lanes_.lane(call.request().is_bulky);
  if (call.request().process.is_other_than(lane.exchange().process())) return call.fail(Failure::restarted);
  if (!call.request().is_housekeeping) count(stats::Backend::requests);
  lane.start(call);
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
  abandoned_.add(exchange, std::move(socket));
}

}  // namespace ketamux::pool
