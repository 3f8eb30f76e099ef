#include "proxy/routing/link.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::routing {
namespace {

using protocol::Effect;
using protocol::Reply;
using protocol::Verb;
using Kind = freshness::Journal::Standing::Kind;

constexpr size_t kMostAbandoned = 8;

}  // namespace

Link::Link(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedBackend> shared, Refresher refresh)
    : thread_(thread),
      shared_(std::move(shared)),
      counters_(shared_->counters[worker]),
      refresh_(std::move(refresh)),
      connection_(thread, counters_, *this),
      errands_(thread.memory, connection_) {}

void Link::adopt(const Snapshot& snapshot, size_t backend) {
  version_ = snapshot.version;
  up_ = snapshot.backends[backend].up;
  connection_.configure(
      {snapshot.backends[backend].endpoint, snapshot.pool->timeout, snapshot.config->limits.largest_value()});
}

void Link::doubt_writes(const std::function<bool(const Request&)>& has_left) {
  const auto doubt = std::make_shared<freshness::Doubt>(shared_->journal);
  connection_.exchange().for_each_write([&](const Request& write, bool /*may_run*/) {
    if (write.verb != Verb::flush_all && has_left(write)) doubt->add(write.key());
  });
  if (!doubt->empty()) errands_.send(protocol::kVersionCommand, [doubt](const auto& /*outcome*/) {});
}

bool Link::await_writes(std::function<void()> over) {
  bool any = false;
  connection_.exchange().for_each_write([&](const Request& /*write*/, bool /*may_run*/) { any = true; });
  if (any) errands_.send(protocol::kVersionCommand, [over = std::move(over)](const auto& /*outcome*/) { over(); });
  return any;
}

std::optional<Failure> Link::refusal(const Request& request) const {
  if (!up_) return Failure::backend_down;
  // The rest of a long multi-get or pipeline fails with its first part, and does not wait out the timeout again.
  if (connection_.timed_out_since(request.arrived)) return Failure::timeout;
  return std::nullopt;
}

std::optional<Failure> Link::send(Request& request, freshness::Floor floor) {
  const auto standing = shared_->journal.standing_of(request.key());
  if (const auto failure = refusal(request)) return turn_down(request, *failure);
  if (standing.kind == Kind::in_doubt && !request.writes()) return turn_down(request, Failure::in_doubt);

  floor = std::max(floor, standing.floor);
  const freshness::Floor settled_up_to = std::exchange(request.floor, request.writes() ? freshness::kNoFloor : floor);
  if (standing.kind == Kind::stale) {
    delete_stale(request, floor, standing.stamp);
  } else if (request.effect == Effect::builds_on && standing.kind == Kind::in_doubt) {
    refuse_in_doubt(request);
  } else if (request.effect == Effect::builds_on && floor > settled_up_to) {
    drop_leftover(request, floor);
  } else {
    submit(request);
  }
  return std::nullopt;
}

std::optional<Failure> Link::send_flush(Request& request) {
  const auto failure = refusal(request);
  // An older flush that is still to be replayed must not undo this one.
  if (failure || shared_->journal.has_missed_flush()) missed(request);
  if (!failure) submit(request);
  return failure;
}

void Link::resend(Request& request, freshness::Floor floor) {
  if (const auto failure = send(request, floor)) request.requester->on_failure(request, *failure);
}

void Link::submit(Request& request) {
  if (!request.is_errand) count(stats::Backend::requests);
  connection_.submit(request);
}

void Link::missed(const Request& request) {
  if (request.verb == Verb::flush_all) {
    shared_->journal.record_flush({request.time, request.arrived});
  } else if (request.writes()) {
    shared_->journal.record(request.key());
  }
}

void Link::delete_stale(Request& request, freshness::Floor floor, freshness::Journal::Stamp stamp) {
  protocol::Line line;
  settle(request, delete_command(request.key(), line), [this, &request, floor, stamp](const Reply& /*reply*/) {
    shared_->journal.deleted(request.key(), stamp);
    resend(request, floor);
  });
}

// A failed write removes its key. The journal's delete goes by another connection, and could overtake an earlier set.
void Link::refuse_in_doubt(Request& request) {
  protocol::Line line;
  settle(request, delete_command(request.key(), line),
         [this, &request](const Reply& /*reply*/) { fail(request, Failure::in_doubt); });
}

void Link::fail(Request& request, Failure failure) {
  request.requester->on_failure(request, turn_down(request, failure));
}

Failure Link::turn_down(const Request& request, Failure failure) {
  missed(request);
  if (request.is_errand) return failure;
  count(stats::Backend::requests);
  counters_.count_failure(failure);
  return failure;
}

// The delete names the leftover's CAS, so it cannot remove what another client has stored in the meantime.
void Link::drop_leftover(Request& request, freshness::Floor floor) {
  const auto go_on = [this, &request, floor](const Reply& /*reply*/) {
    request.floor = floor;
    resend(request, floor);
  };
  protocol::Line line;
  settle(request, inspect_command(request.key(), line), [this, &request, floor, go_on](const Reply& item) {
    if (item.is_miss() || item.cas() > floor) return go_on(item);
    protocol::Line drop;
    settle(request, delete_if_unchanged_command(request.key(), item.cas(), drop), go_on);
  });
}

// `next` runs only if the errand was answered and the ring is still the same.
void Link::settle(Request& request, const protocol::Command& errand, std::function<void(const Reply&)> next) {
  request.settling = true;
  errands_.send(errand, [this, &request, version = version_, next = std::move(next)](const auto& outcome) {
    request.settling = false;
    if (outcome.reply == nullptr) {
      fail(request, outcome.failure);
    } else if (refresh_() != version) {
      request.floor = freshness::kNoFloor;
      request.requester->on_moved(request);
    } else {
      next(*outcome.reply);
    }
  });
}

// The server may have restarted, and then its floors are too high.
void Link::on_dial() { shared_->report(&SharedBackend::Listener::on_dial); }

void Link::on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) {
  const auto place = abandoned_.emplace(abandoned_.end());
  Abandoned& old = place->emplace(thread_, *shared_, [this, place] { abandoned_.erase(place); });
  exchange.for_each_write([&](const Request& write, bool may_run) {
    if (may_run && socket && write.verb != Verb::flush_all) {
      old.doubt().add(write.key());
    } else {
      missed(write);
    }
  });
  if (old.doubt().empty()) {
    abandoned_.erase(place);
  } else {
    old.watch(std::move(socket));
  }
  if (abandoned_.size() > kMostAbandoned) {
    (*std::next(abandoned_.begin()))->absorb(*abandoned_.front());
    abandoned_.pop_front();
  }
  shared_->report([fault](SharedBackend::Listener& listener) { listener.on_fault(fault); });
}

}  // namespace ketamux::routing
