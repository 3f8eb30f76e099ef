#include "proxy/pool/replica_reads.h"

#include "proxy/pool/copy.h"

namespace ketamux::pool {
namespace {

using protocol::Reading;

constexpr uint32_t kReadsOfHotKey = 16;

// Gathers the options in the order of asking, and keeps the best.
template <typename Option>
class Choice {
 public:
  // A *peer* of the first place has had the key as long, and is as much its owner.
  void offer(Option option, Link& link, net::Time arrived, bool is_owner, bool is_peer) {
    const unsigned rank = (link.refusal(arrived) ? 8 : 0) + (link.pace().is_avoided ? 4 : 0) +
                          (link.is_near() && is_owner ? 0 : 2) + (is_peer ? 0 : 1);
    if (rank < best_rank_) best_.clear();
    best_rank_ = std::min(best_rank_, rank);
    if (rank == best_rank_) best_.push_back(option);
  }
  [[nodiscard]] Option for_turn(uint32_t turn) const { return best_[turn == 0 ? 0 : turn % best_.size()]; }

 private:
  ring::Few<Option, kMostPlaces> best_;
  unsigned best_rank_ = UINT32_MAX;
};

}  // namespace

ReplicaReads::ReplicaReads(ViewKeeper& keeper)
    : keeper_(keeper),
      hedging_(keeper.worker().thread.loop, [this](Link& link, backend::Connection& lane) { hedge(link, lane); }) {}

void ReplicaReads::route_by(const LinkedView& view, const std::vector<Link*>* member_links) {
  view_ = &view;
  ring_ = &view.pool->placement.ring;
  member_links_ = member_links;
  has_zone_ = !view.config->zone.empty();
  has_other_writers_ = view.is_in_fleet() || view.pool->has_other_proxies;
  // The writes of proxies that are in no fleet can cross, and leave the replicas different for good.
  spreads_ = !view.pool->has_other_proxies;
  hedging_.configure(view.settings);
}

// 0 unless the key is hot. A client may compare the tokens of two reads, so those stay with one replica.
uint32_t ReplicaReads::turn_of(const Request& request) {
  if (!spreads_ || request.reading != Reading::value) return 0;
  const uint32_t count = popularity_.count(request.hash, request.arrived);
  return count < kReadsOfHotKey ? 0 : count;
}

void ReplicaReads::submit(Request& request) {
  hedging_.earn();
  const uint32_t turn = turn_of(request);
  if (member_links_ != nullptr) {
    Link* link = (*member_links_)[ring_->owner(request.hashed_key())];
    const bool is_best = turn == 0 && !link->pace().is_avoided && (!has_zone_ || link->is_near());
    if (!is_best && !is_tied_to_first(request)) link = &choose_home(request, turn);
    if (link->journal().is_clear(view_->number) && !link->refusal(request.arrived)) return send(request, *link);
  }
  submit_with_care(request, turn);
}

[[gnu::noinline]] Link& ReplicaReads::choose_home(const Request& request, uint32_t turn) {
  Choice<Link*> choice;
  for (const size_t member : ring_->owners(request.hashed_key())) {
    Link& link = *(*member_links_)[member];
    choice.offer(&link, link, request.arrived, true, true);
  }
  return *choice.for_turn(turn);
}

[[gnu::noinline]] void ReplicaReads::submit_with_care(Request& request, uint32_t turn) {
  Places places;
  const bool is_crossing = view_->find_places(request.key(), places);
  if (places.all.empty()) return go_on(request, {});
  const auto order = order_of_asking(places.all, view_->is_in_fleet());
  const Place* chosen = order[0];
  if (!is_tied_to_first(request)) {
    Choice<const Place*> choice;
    for (const Place* const place : order) {
      const bool is_peer = place->stage == order[0]->stage && place->is_owner == order[0]->is_owner;
      choice.offer(place, *view_->links.at(place->server), request.arrived, place->is_owner, is_peer);
    }
    chosen = choice.for_turn(turn);
  }

  Link& link = *view_->links.at(chosen->server);
  const auto needs_copy = [&](const Place& place) { return !is_crossing && is_target(place, *chosen); };
  if (!link.refusal(request.arrived) && std::ranges::none_of(places.all, needs_copy) &&
      aim_plainly(request, *view_, link, *chosen))
    return send(request, link);
  go_on(request, {.server = chosen->server});
}

void ReplicaReads::send(Request& request, Link& link) {
  request.requester = this;
  request.cas_offset = link.cas_offset();
  if (hedging_.is_on()) hedging_.watch(link);
  link.send(request);
}

void ReplicaReads::on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) {
  if (!reply.is_miss()) return request.caller->on_reply(request, reply, input);
  popularity_.forget(request.hash);  // so that a replica which lacks a hot key gets few of its reads
  go_on(request, {.server = ServerId{request.server}, .has_missed = true});
}

void ReplicaReads::on_failure(Request& request, Failure failure) {
  go_on(request, {.server = ServerId{request.server}, .failure = failure});
}

[[gnu::noinline]] void ReplicaReads::go_on(Request& request, FirstTry first) {
  request.requester = request.caller;
  request.floor = request.cas_offset = 0;
  const bool may_hedge = hedging_.is_on() && !is_tied_to_first(request);
  tasks_.start(read(keeper_, request, may_hedge ? &hedging_ : nullptr, std::move(first)));
}

void ReplicaReads::hedge(Link& link, backend::Connection& lane) {
  base::PooledVector<std::pair<Request*, Call>> late(keeper_.memory());
  lane.take_back(
      [&](const Request& read) { return read.requester == this && !is_tied_to_first(read) && hedging_.spend(link); },
      [&](Request& read, Call call) { late.emplace_back(&read, std::move(call)); });
  for (auto& [read, call] : late) {
    call.fetch_for(*read);
    go_on(*read, {.server = link.id(), .late_call = std::move(call)});
  }
}

}  // namespace ketamux::pool
