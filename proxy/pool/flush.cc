#include "proxy/pool/flush.h"

#include <algorithm>
#include <ctime>

#include "proxy/base/pooled.h"
#include "proxy/pool/key_lock.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {
namespace {

using backend::Call;

class Flush {
 public:
  Flush(ViewKeeper& keeper, Request& request) : keeper_(keeper), request_(request), visits_(keeper.memory()) {}

  base::Task<> run();
  void journal_everywhere();
  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  struct Visit {
    Link* link;
    bool must_confirm;  // no journal can stand in for it
    Call call;
    Call board;
  };

  [[nodiscard]] net::Time due() const;
  void read_board(Visit& visit) const;
  void send(Visit& visit);
  void restore_board(const Visit& visit) const;
  void journal(const Link& link) const { link.journal().record_flush({request_.time, request_.arrived}); }
  void journal_keys_in_doubt();
  void answer();

  ViewKeeper& keeper_;
  Request& request_;
  const std::shared_ptr<const LinkedView> view_ = keeper_.current();
  base::PooledVector<Visit> visits_;
};

base::Task<> Flush::run() {
  const Placement& placement = view_->pool->placement;
  std::unordered_map<ServerId, bool> is_on_ring;
  for (size_t i = 0; i < placement.servers.size(); ++i) is_on_ring[placement.servers[i]] = placement.live[i];
  for (const auto& [id, link] : view_->links) {
    visits_.push_back({link.get(), is_on_ring[id] || !view_->standing().owed.contains(id)});
  }
  const ViewKeeper::WriteInFlight in_flight(keeper_, "");

  journal_keys_in_doubt();
  const net::Time due_before = keeper_.state().flush_due.exchange(due());
  // During the first round, another proxy may fill a follower that is flushed from a primary that is not.
  for (int rounds = view_->pool->spreads_keys() ? 2 : 1; rounds > 0; --rounds) {
    for (Visit& visit : visits_) read_board(visit);
    for (Visit& visit : visits_) {
      if (visit.board) co_await visit.board.wait();
      send(visit);
    }
    for (const Visit& visit : visits_) co_await visit.call.wait();
  }

  const auto refuses_in_service = [](const Visit& visit) { return visit.must_confirm && visit.call->is_error(); };
  const auto accepts = [](const Visit& visit) { return visit.call->is_accepted(); };
  if (std::ranges::any_of(visits_, refuses_in_service) && std::ranges::none_of(visits_, accepts)) {
    keeper_.state().flush_due = due_before;
    co_return answer();
  }
  journal_keys_in_doubt();
  // Another region's proxies all lead to the same items, and its backlog sends the flush again until one has run it.
  const auto is_far_proxy = [&](const Visit& visit) {
    return view_->settings.is_remote && view_->pool->servers.at(visit.link->id()).is_proxy;
  };
  if (std::ranges::any_of(visits_, is_far_proxy)) co_return answer();
  for (const Visit& visit : visits_) {
    // An older flush that is still to be replayed must not undo this one.
    if ((!accepts(visit) && !refuses_in_service(visit)) || visit.link->journal().has_missed_flush())
      journal(*visit.link);
  }
  answer();
}

// A write in doubt may land after the flush, and its doubt may end while a slower server has yet to answer.
void Flush::journal_keys_in_doubt() {
  for (const Visit& visit : visits_)
    visit.link->journal().record_those_in_doubt([](std::string_view /*key*/) { return true; });
}

net::Time Flush::due() const {
  const int64_t delay = request_.time > protocol::kLongestDelay ? request_.time - std::time(nullptr) : request_.time;
  return delay > 0 ? request_.arrived + std::chrono::seconds(delay) : net::Time::min();
}

void Flush::read_board(Visit& visit) const {
  visit.board = {};
  if (!view_->pool->servers.at(visit.link->id()).keeps_board || visit.link->refusal(request_.arrived)) return;
  protocol::Line line;
  visit.board = Call(keeper_.worker().thread, protocol::read_command(protocol::kBoardKey, line));
  visit.board.request().is_housekeeping = true;
  visit.link->start(visit.board);
}

// Right behind the flush, so that no proxy which starts meanwhile takes itself for the first.
void Flush::restore_board(const Visit& visit) const {
  const std::string_view body = visit.board->reply.body;
  protocol::Line line;
  protocol::Command command = store_command(
      protocol::kBoardKey, protocol::Store{protocol::Verb::add, body.size() - protocol::kCrlf.size()}, line);
  command.body = body;
  Call call(keeper_.worker().thread, command);
  call.request().is_housekeeping = true;
  visit.link->start(call);
}

void Flush::send(Visit& visit) {
  if (visit.call && !visit.call->is_accepted()) return;
  visit.call = Call(keeper_.worker().thread, request_.command());
  visit.call.request().arrived = request_.arrived;
  const auto refusal =
      visit.board && visit.board->failure ? visit.board->failure : visit.link->refusal(request_.arrived);
  if (refusal && refusal != Failure::value_too_large) return visit.call.fail(*refusal);
  visit.link->start(visit.call);
  if (visit.board && visit.board->is_hit()) restore_board(visit);
}

// OK if all that are in service said so. One that is off the ring gets the flush before it serves again.
void Flush::answer() {
  Call* verdict = nullptr;
  for (Visit& visit : visits_) {
    if (visit.must_confirm && (verdict == nullptr || (*verdict)->is_accepted())) verdict = &visit.call;
  }
  verdict != nullptr ? verdict->pass_to(request_) : request_.requester->on_failure(request_, Failure::no_backend);
}

void Flush::journal_everywhere() {
  for (const auto& entry : view_->links) journal(*entry.second);
}

}  // namespace

// With all keys locked, no write of this proxy can pass an item on from before the flush to after it.
base::Task<> flush(ViewKeeper& keeper, Request& request) {
  KeyLock lock(keeper, HashedKey(""));
  const bool has_lock = co_await lock.take();
  Flush operation(keeper, request);
  if (has_lock) {
    co_await operation.run();
    co_return;
  }
  operation.journal_everywhere();
  keeper.worker().counters.add(stats::Proxy::expired_waits);
  request.requester->on_failure(request, Failure::busy);
}

}  // namespace ketamux::pool
