#include "proxy/pool/replica_reads.h"

#include "proxy/pool/key_places.h"

namespace ketamux::pool {
namespace {

constexpr uint32_t kReadsOfHotKey = 16;

// Gathers the options in the order of reading, and keeps the best.
template <typename Option>
class Choice {
 public:
  void offer(Option option, Link& link, net::Time arrived, bool is_owner, bool is_filling) {
    const unsigned rank = (link.refusal(arrived) ? 8 : 0) + (link.pace().is_avoided ? 4 : 0) +
                          (link.is_near() && is_owner ? 0 : 2) + (is_owner && !is_filling ? 0 : 1);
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
  const ring::Layout& layout = *view.pool->placement.layout;
  has_first_zone_ =
      layout.settings.style == ring::Style::mcrouter &&
      std::ranges::any_of(layout.members, [](const auto& each) { return !each.is_spare && !each.zone.empty(); });
  hedging_.configure(view.settings);
}

// 0 for the first on the ring.
uint32_t ReplicaReads::turn_of(const Request& request) {
  if (needs_primary(request)) return 0;
  if (has_first_zone_) return ++turns_;
  const uint32_t count = popularity_.count(request.hash, request.arrived);
  return count < kReadsOfHotKey ? 0 : count;
}

void ReplicaReads::submit(Request& request) {
  hedging_.earn();
  const uint32_t turn = turn_of(request);
  if (member_links_ != nullptr) {
    Link* link = needs_primary(request) ? primary_home(request) : (*member_links_)[ring_->owner(request.hashed_key())];
    if (!needs_primary(request) && (turn != 0 || link->pace().is_avoided || (has_zone_ && !link->is_near())))
      link = &choose_home(request, turn);
    if (link != nullptr && link->journal().is_clear(view_->number) && !link->refusal(request.arrived))
      return send(request, *link, link->cas_offset());
  }
  submit_with_care(request, turn);
}

[[gnu::noinline]] Link& ReplicaReads::choose_home(const Request& request, uint32_t turn) {
  Choice<Link*> choice;
  for (const size_t member : ring_->owners(request.hashed_key())) {
    Link& link = *(*member_links_)[member];
    choice.offer(&link, link, request.arrived, true, false);
  }
  return *choice.for_turn(turn);
}

// Null if the read needs more care.
[[gnu::noinline]] Link* ReplicaReads::primary_home(const Request& request) {
  if (keeper_.is_changing() || view_->pool->shifts_tokens_by_key()) return nullptr;
  Link* primary = nullptr;
  for (const size_t member : ring_->owners(request.hashed_key())) {
    Link* const link = (*member_links_)[member];
    if (primary == nullptr || link->joined() < primary->joined()) primary = link;
  }
  return primary == nullptr || primary->has_restarted(request.is_bulky) ? nullptr : primary;
}

[[gnu::noinline]] void ReplicaReads::submit_with_care(Request& request, uint32_t turn) {
  Places places;
  const bool is_crossing = keeper_.find_places(request.key(), places);
  if (places.all.empty()) return go_on(request, {});
  const Place* chosen = places.all.data();
  if (needs_primary(request)) {
    if (is_crossing || places.is_disputed || chosen->is_stand_in ||
        view_->links.at(chosen->server)->has_restarted(request.is_bulky))
      return go_on(request, {});
  } else {
    Choice<const Place*> choice;
    for (const Place* const place : order_of_reading(places.all))
      choice.offer(place, *view_->links.at(place->server), request.arrived, place->is_owner, place->is_filling);
    chosen = choice.for_turn(turn);
  }

  Link& link = *view_->links.at(chosen->server);
  const auto may_need_copy = [&](const Place& place) {
    return !is_crossing && &place != chosen && is_being_filled(place, places.all[0]);
  };
  if (!link.refusal(request.arrived) && std::ranges::none_of(places.all, may_need_copy) &&
      aim_plainly(request, *view_, link, *chosen))
    return send(request, link, chosen->cas_offset);
  go_on(request, {.server = chosen->server});
}

void ReplicaReads::send(Request& request, Link& link, uint64_t cas_offset) {
  request.requester = this;
  request.cas_offset = cas_offset;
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
  const bool may_hedge = hedging_.is_on() && !needs_primary(request);
  tasks_.start(read(keeper_, request, may_hedge ? &hedging_ : nullptr, std::move(first)));
}

void ReplicaReads::hedge(Link& link, backend::Connection& lane) {
  base::PooledVector<std::pair<Request*, Call>> late(keeper_.memory());
  lane.take_back(
      [&](const Request& read) { return read.requester == this && !needs_primary(read) && hedging_.spend(link); },
      [&](Request& read, Call call) { late.emplace_back(&read, std::move(call)); });
  for (auto& [read, call] : late) {
    call.fetch_for(*read);
    go_on(*read, {.server = link.id(), .late_call = std::move(call)});
  }
}

}  // namespace ketamux::pool
