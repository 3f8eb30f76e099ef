// The keeper's own notice: its rings and debts, and the lease under which they are used.
#include "proxy/control/notices/notice_keeper.h"

#include "proxy/notices/folding.h"

namespace ketamux::control {
namespace {

using notices::Id;
using notices::Identity;
using notices::Notice;

// One part of a step may give an earlier part more to do.
constexpr int kStepsToSettle = 2;

}  // namespace

NoticeKeeper::NoticeKeeper(MonitorContext& context, const Self& self, const conf::Pool& settings, bool is_in_fleet)
    : context_(context),
      self_(self),
      is_in_fleet_(is_in_fleet),
      news_(cache_of(settings)),
      owner_(static_cast<Id>(context.next_id())),
      roll_call_(self),
      lease_(context.thread.loop),
      poke_timer_(context.thread.loop.make_timer([this] { step(); })),
      tick_timer_(context.thread.loop.make_timer([this] { tick(); })) {
  news_.set_tags({tag_of(settings)});
  configure(settings);
  tick_timer_->start(lease_.length() / ReachWatch::kTicksInLease);
}

void NoticeKeeper::configure(const conf::Pool& settings) {
  calm_ticks_ = 0;
  pace_.set_interval(Lease::interval_of(settings));
  timeout_ = settings.timeout;
  is_remote_ = settings.is_remote;
  lease_.configure(settings, self_.shortest_lease);
}

void NoticeKeeper::attach(Monitor& monitor) {
  calm_ticks_ = 0;
  monitors_.push_back(&monitor);
}

void NoticeKeeper::detach(Monitor& monitor) {
  std::erase(monitors_, &monitor);
  reach_.forget(monitor);
  left_journals_.forget(monitor);
  poke();
}

void NoticeKeeper::poke() {
  if (!std::exchange(is_poked_, true)) poke_timer_->start({});
}

notices::Tick NoticeKeeper::next_tick() {
  const auto date = now().time_since_epoch() + context_.thread.loop.calendar_offset();
  return news_.next_tick(std::chrono::duration_cast<std::chrono::milliseconds>(date).count());
}

void NoticeKeeper::tick() {
  tick_timer_->start(lease_.length() / ReachWatch::kTicksInLease);
  reach_.tick(monitors_, timeout_, boot_time());
  if (is_silent_ || monitors_.empty()) return step();
  round_ = Round(monitors_, boot_time());
  const bool is_unchanged = std::exchange(version_at_tick_, news_.version()) == news_.version();
  const int calm_ticks = is_unchanged && is_calm() ? std::min(calm_ticks_, kStepsToSettle) + 1 : 0;
  if (calm_ticks <= kStepsToSettle) {
    step();
  } else {
    renew_lease();
    pace_visits();
  }
  calm_ticks_ = calm_ticks;
}

// It is alone, with nothing owed, awaited or about to end. Then time changes nothing but the lease.
bool NoticeKeeper::is_calm() const {
  const auto is_well = [](const Monitor* each) {
    return each->is_fit() && each->board().is_answering() && each->server()->journal.is_empty();
  };
  const bool is_busy = is_stopped_ || is_catching_up_ || is_poked_ || has_changed_ || unadopted_since_ ||
                       outlook_.is_settling || own_.pending || !own_.closing.empty() || !digestible_.empty();
  const bool is_alone = news_.notices().size() == 1 && news_.notices().contains(owner_);
  return !is_busy && is_alone && is_serving() && tick_ <= std::min(round_.posted, ever_posted_) && debts_.empty() &&
         notice_.doubts.empty() && notice_.unfit.empty() && std::ranges::all_of(monitors_, is_well) &&
         context_.removed_servers.identities_in_doubt().empty();
}

void NoticeKeeper::step() {
  calm_ticks_ = 0;
  is_poked_ = false;
  poke_timer_->stop();
  if (is_silent_ || monitors_.empty()) return;
  round_ = Round(monitors_, boot_time());
  ever_posted_ = std::max(ever_posted_, std::min(round_.posted, tick_));
  if (!is_stopped_) watch_lease();
  if (!is_catching_up_ && !is_stopped_) {
    take_left_journals();
    end_absent();
    settle_debts();
  }
  update_claims();
  if (!is_catching_up_ && !is_stopped_) {
    post(draft());
    renew_lease();
    update_advice();
    reach_.mark_unreachable(monitors_, debts_, peers_ != 0, lease_.length(), now());
  }
  update_outlook();
  pace_visits();
}

size_t NoticeKeeper::count_peers() const {
  return std::ranges::count_if(news_.notices(),
                               [this](const auto& each) { return each.first != owner_ && !each.second.is_stopped; });
}

void NoticeKeeper::watch_lease() {
  const bool is_taken =
      !is_catching_up_ && tick_ != 0 && (!news_.notices().contains(owner_) || news_.notices().at(owner_).tick != tick_);
  // A ring that cannot be posted need not be waited for, if nothing is served under it.
  if (lease_.has_lapsed() || is_taken || (lease_.is_granted() && own_.pending && !round_.is_answered)) {
    lease_.give_up();
    is_catching_up_ = true;
    lapsed_at_ = boot_time();
  }
  if (!is_catching_up_ || !round_.is_complete || round_.asked < lapsed_at_ || awaits_left_journals()) return;
  is_catching_up_ = false;
  claims_.claim_anew();
  notice_ = {};
  check_own_notice();
  if (!std::exchange(has_begun_, true)) begin_serving();
  awaits_plan_ = has_plan_news_ = true;
  context_.news.raise();
}

// Whoever has ended it has also given its claims their past entries.
void NoticeKeeper::check_own_notice() {
  const auto found = news_.notices().find(owner_);
  if (tick_ == 0 || (found != news_.notices().end() && found->second.tick == tick_)) return;
  tick_ = 0;
  if (found != news_.notices().end()) {  // another process was started from the same state
    owner_ = static_cast<Id>(context_.next_id());
    return;
  }
  own_.in_use.reset();
  own_.closing.clear();
  for (Monitor* const monitor : monitors_) monitor->server()->journal.waive();
  debts_.forget();
}

void NoticeKeeper::end_absent() {
  const auto is_usable = [this](Identity server) {
    return std::ranges::any_of(monitors_, [server](const Monitor* each) {
      return each->identity() == server && each->board().is_answering();
    });
  };
  if (call_posted_at_ <= round_.posted) posted_call_ = notice_.call;
  for (const Id owner : roll_call_.find_absent(news_, owner_, posted_call_, round_, is_usable, boot_time())) {
    doubts_[owner] = news_.notices().at(owner).doubts;
    take_backlogs_of(owner);
    end_notice(news_, owner, next_tick());
  }
  for (const auto& [owner, servers] : std::exchange(doubts_, {})) {
    for (Monitor* const monitor : monitors_) {
      if (!news_.notices().contains(owner) && servers.contains(monitor->identity()))
        monitor->catch_up().doubt_for_a_while();
    }
  }
  notices::Tick settled = std::min(round_.posted, tick_);
  for (const auto& [owner, notice] : news_.notices()) {
    if (owner != owner_ && !notice.doubts.empty()) doubts_[owner] = notice.doubts;
    if (!notice.is_stopped) settled = std::min(settled, notice.tick);
  }
  if (own_.in_use && own_.in_use->is_used) shorten_past(settled);
}

// They stay in this notice, so that they are not forgotten if this process ends too.
void NoticeKeeper::take_backlogs_of(Id owner) {
  const notices::Ids& theirs = news_.notices().at(owner).backlogs;
  lost_backlogs_.insert(theirs.begin(), theirs.end());
  backlogs_.insert(theirs.begin(), theirs.end());
}

// A proxy with another ring or other routes may need what this one does not.
void NoticeKeeper::shorten_past(notices::Tick settled) {
  const Id in_use = own_.in_use->ring.past;
  const auto is_ready = [&](const notices::Past::Part& part) {
    const auto entry = news_.past().find(part.key);
    return part.tick < settled && entry != news_.past().end() && entry->second.tick == part.tick;
  };
  const auto is_alike = [&](const auto& each) { return each.second.past == in_use; };
  const auto is_unread = [this](Id claim) { return honoured_.is_ring(claim) && !honoured_.rings().contains(claim); };
  const auto members = [this] {
    notices::Identities all;
    for (const Monitor* const monitor : monitors_) all.insert(monitor->role().identity);
    return all;
  };
  if (!digestible_.empty() && !own_.pending && lease_.is_granted() &&
      std::ranges::all_of(honoured_.rings(), is_alike) && std::ranges::none_of(claims_.honoured(), is_unread) &&
      std::ranges::all_of(digestible_, is_ready))
    digest(news_, std::exchange(digestible_, {}), members());
  notices::Identities holders;
  for (const Monitor* const monitor : monitors_) {
    if (!renewed_.empty() && monitor->role().holds_items) holders.insert(monitor->role().identity);
  }
  fold(news_, own_.in_use->ring, holders, honoured_.running_past(), settled);
}

void NoticeKeeper::settle_debts() {
  notices::Identities needed;
  for (const auto* ring : {&own_.in_use, &own_.pending}) {
    if (*ring) needed.insert((*ring)->debts.begin(), (*ring)->debts.end());
  }
  if (!own_.in_use) return debts_.inherit(needed, now());
  const Debts::Situation situation{needed, monitors_, count_peers() != 0, may_act_alone_, lease_.length(), now()};
  for (const Identity server : debts_.settle(situation))
    news_.put_past(server, {.of = notices::Past::Of::debt}, next_tick(), news_.tags());
}

void NoticeKeeper::declare_loss(Identity server) {
  news_.put_past(server, {.of = notices::Past::Of::debt}, next_tick(),
                 debts_.has(server) ? news_.tags() : notices::Tags());
  has_new_loss_ = true;
  on_new_floors();
  poke();
}

Notice NoticeKeeper::draft() const {
  Notice notice{.name = self_.name,
                .host = self_.host.id(),
                .process = self_.seed,
                .lease_ms = std::chrono::ceil<std::chrono::milliseconds>(lease_.length()).count(),
                .debts = debts_.claimed(),
                .heard = claims_.heard(),
                .doubts = context_.removed_servers.identities_in_doubt(),
                .is_in_fleet = is_in_fleet_ && !is_remote_,
                .is_remote = is_remote_,
                .copier = copier_,
                .copying = copying_,
                .renewed = renewed_,
                .backlogs = backlogs_};
  const bool spreads_keys = own_.any_of([](const OwnRing& ring) { return ring.spreads_keys; });
  own_.for_each([&](const OwnRing& ring) { notice.rings.push_back(ring.id); });
  // A newcomer waits for the flag to go, and so never finds a server contested by a debt that is about to be closed.
  notice.is_alone =
      peers_ == 0 ? spreads_keys || !notice.debts.empty() || notice_.is_alone : notice_.is_alone && may_act_alone_;
  for (const Monitor* const monitor : monitors_) {
    if (!monitor->health().is_up()) notice.down.insert(monitor->identity());
    if (!monitor->is_fit()) notice.unfit.insert(monitor->identity());
    const freshness::Journal& journal = monitor->server()->journal;
    if (!journal.is_empty() && journal.summary().has_doubts) notice.doubts.insert(monitor->identity());
  }
  return notice;
}

void NoticeKeeper::post(Notice notice) {
  // One whose workers are stuck must not hold the others up for ever.
  if (peers_ != 0 && unadopted_since_ && now() - *unadopted_since_ > lease_.length() + 3 * timeout_) return;
  if (roll_call_.is_due(news_, peers_, lease_.length(), boot_time())) roll_call_.call(next_tick(), boot_time());
  notice.call = roll_call_.latest();
  // A floor is read only for an entry whose tick is below a posted one.
  const auto is_newer = [this](const auto& each) {
    return each.second.tick >= tick_ && !honoured_.running_past().contains(each.first);
  };
  const notices::Tags tags = news_.tags();
  news_.set_tags({own_.in_use ? own_.in_use->ring.tag : tags[0], own_.pending ? own_.pending->ring.tag : 0});
  if (notice == notice_ && tags == news_.tags() && std::ranges::none_of(news_.past(), is_newer)) return;
  tick_ = next_tick();
  if (notice.call != notice_.call) call_posted_at_ = tick_;
  if (notice.is_alone && !notice_.is_alone) alone_at_ = tick_;
  notice_ = std::move(notice);
  news_.put_notice(owner_, notice_, tick_, honoured_.blobs());
  claims_.note_notice(notice_, tick_);
  if (!round_.keeps_notices) poke();  // then it counts as posted at once
}

bool NoticeKeeper::may_use(const Description& ring) const {
  const auto is_heard = [this](Id claim) { return claims_.is_heard_by_all(claim, news_, owner_); };
  return !unread_.is_awaiting() && is_heard(ring.id) && std::ranges::all_of(ring.debts, is_heard);
}

void NoticeKeeper::renew_lease() {
  if (tick_ != 0 && tick_ <= round_.posted) lease_.note_posted(std::chrono::milliseconds(notice_.lease_ms));
  const bool has_answered =
      call_posted_at_ <= round_.posted && notice_.call == roll_call_.latest() &&
      std::ranges::none_of(news_.notices(), [this](const auto& each) { return each.second.call > notice_.call; });
  if (!has_answered || !lease_.is_covered_by(round_) || !own_.in_use) return;
  const auto acts_alone = [this](const auto& each) { return each.first != owner_ && each.second.is_alone; };
  if (lease_.is_granted()) {
    lease_.extend(round_);
  } else if (!own_.pending && !awaits_plan_ && may_use(*own_.in_use) && !advice_.is_unused_overtaken() &&
             std::ranges::none_of(news_.notices(), acts_alone)) {
    lease_.grant(round_);
  }
  own_.in_use->is_used = own_.in_use->is_used || lease_.is_granted();
}

void NoticeKeeper::claim(Description ring) {
  awaits_plan_ = is_catching_up_;
  if (!own_.in_use || own_.in_use->id != ring.id) own_.pending = OwnRing{std::move(ring)};
  step();
}

bool NoticeKeeper::may_switch() const { return !own_.pending || !lease_.is_granted() || may_use(*own_.pending); }

void NoticeKeeper::drop_claim() {
  own_.pending.reset();
  has_plan_news_ = true;
  poke();
}

void NoticeKeeper::switch_ring() {
  if (!own_.pending) return;
  digestible_.clear();
  const bool was_used = own_.in_use && own_.in_use->is_used;
  if (was_used) own_.closing.push_back(std::move(*own_.in_use));
  own_.in_use = std::exchange(own_.pending, std::nullopt);
  // With no lease its writes fail, but those of a lone proxy still remove their keys from this ring's places.
  own_.in_use->is_used = lease_.is_granted() || (was_used && peers_ == 0);
  unsettled_at_ = now();
  poke();
}

void NoticeKeeper::end(const OwnRing& ring) {
  if (ring.is_used) end_ring(news_, ring.id, &ring.ring, next_tick(), ring.blobs);
}

void NoticeKeeper::on_publishing() {
  claims_.on_publishing();
  debts_.on_publishing(outlook_.owed);
  may_act_alone_ = may_act_alone_ || outlook_.is_alone;
  was_alone_ = outlook_.is_alone;
  unadopted_since_ = now();
}

void NoticeKeeper::on_adopted() {
  claims_.on_adopted();
  debts_.on_adopted();
  may_act_alone_ = was_alone_;
  unadopted_since_.reset();
  // Before it has a ring of its own, those of the process that it took over from are all that keeps the others
  // informed.
  if (own_.in_use && !is_stopped_) {
    for (const OwnRing& ring : std::exchange(own_.closing, {})) {
      if (ring.id != own_.in_use->id) end(ring);
      own_.in_use->is_used = own_.in_use->is_used || ring.id == own_.in_use->id;
    }
  }
  step();
}

void NoticeKeeper::stop() {
  if (is_silent_ || std::exchange(is_stopped_, true)) return;
  lease_.give_up();
  for (const OwnRing& ring : std::exchange(own_.closing, {})) end(ring);
  if (own_.in_use) end(*own_.in_use);
  own_.in_use.reset();
  own_.pending.reset();
  Notice last{.name = self_.name,
              .lease_ms = notice_.lease_ms,
              .doubts = draft().doubts,
              .is_stopped = true,
              .backlogs = backlogs_};
  for (const Monitor* const monitor : monitors_) {
    const Identity server = monitor->role().identity;
    if (monitor->server()->journal.hides_items() && debts_.has(server)) last.debts.insert(server);
  }
  if (tick_ == 0 && last.debts.empty() && last.backlogs.empty()) return;
  if (!last.debts.empty()) last.journals = left_journals_.parts();
  tick_ = next_tick();
  last.debts.empty() && last.doubts.empty() && last.backlogs.empty() ? news_.end_notice(owner_, tick_)
                                                                     : news_.put_notice(owner_, last, tick_, {});
  step();
}

void NoticeKeeper::fall_silent() { is_silent_ = true; }

void NoticeKeeper::set_drained(Identity server, bool is_drained) {
  if (news_.drains().contains(server) == is_drained) return;
  news_.put_drain(server, is_drained, next_tick());
  step();
}

}  // namespace ketamux::control
