// What happens to a request whose key has several places: replicas, or an earlier owner that it is warmed up from.
//
//   a read     the first copy that answers. If it misses and another place has the item, or it hits and a new copy
//              lacks the item: settle. After a miss, read again
//   set        the first copy that answers; then the other copies; then the sources are cleared
//   any other  settle; clear the sources; the first copy that answers; then the other copies follow its result
//   flush_all  every backend
//
// To *settle* is to bring the item to the copies that lack it, from the next place that has it. All but a read that
// needs no settling hold the key's lock. If the ring changes midway, a command that has not run is routed anew, and one
// that has is journalled for the places that it has not reached.
#pragma once

#include <list>
#include <optional>

#include "proxy/routing/item.h"
#include "proxy/routing/pool_links.h"
#include "proxy/routing/step.h"

namespace ketamux::routing {

class Tour final : private Step::Reader {
 public:
  Tour(PoolLinks& links, Request& request, Caller& caller);

  // `over` destroys the tour, perhaps before this returns.
  void start(std::function<void()> over);

 private:
  using Steps = std::list<Step>;
  using Lacking = ring::Few<const Place*, ring::kMostReplicas>;

  Task look_up();
  Task write();
  Task flush();
  void end();

  Task take_turn();
  bool gives_way_to_new_routes();
  void end_turn();
  Task ask_copies();
  Task settle();
  Task copy_from(const Place& holder, const Lacking& lacking);
  Task carry_cas_token_over();
  Task lead(size_t copy, bool& has_passed_on);
  Task clear_sources();
  Task finish(Steps& writes);

  void find_places();
  [[nodiscard]] bool is_up(const Place& place) const { return snapshot_->backends[place.backend].up; }
  [[nodiscard]] uint64_t cas_offset(size_t backend) const { return snapshot_->backends[backend].cas_offset; }
  void journal(size_t backend) { snapshot_->backends[backend].shared->journal.record(request_.key()); }

  // Each starts a step. An errand only looks, and is not counted.
  void send(Step& step, const Place& place, const protocol::Command& command, const net::Buffer* body, bool is_errand);
  void send_original(Step& step, const Place& place);
  void send_copy(Step& step, const Place& place, const Item& item, bool only_if_absent);
  void send_own(Step& step, const Place& place, protocol::Command (*make)(std::string_view, protocol::Line&));
  void send_reopen(Step& step, const Place& place, uint64_t cas);

  // For the steps that run the client's own command.
  bool has_room_for(const protocol::Reply& start, size_t length) override;
  void read(const Request& step, const protocol::Reply& reply, net::Inbox& source) override;

  PoolLinks& links_;
  Request& request_;
  Caller& caller_;
  net::Buffer body_;
  std::optional<uint64_t> cas_token_;
  freshness::History::ScopePtr scope_;  // of the routes that sent it here
  std::shared_ptr<const Snapshot> snapshot_;
  Places places_;
  StepResult result_;
  size_t answered_by_ = ring::kNobody;
  std::optional<uint64_t> copied_token_;  // once settle() has made a copy: the token that the original had
  bool withholds_miss_ = false;
  bool has_lock_ = false;
  std::optional<Task> task_;
};

}  // namespace ketamux::routing
