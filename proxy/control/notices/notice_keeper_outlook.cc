// What the keeper makes of all notices: what the next view is to honour, which floors are due, and what the planner is
// to go on from.
#include "proxy/control/notices/notice_keeper.h"

namespace ketamux::control {
// A proxy that is alone keeps its own claims apart by its hand-overs and its journals. It still says that it has heard
// those that cost it nothing, so that a second proxy with the same ring need not wait. No newcomer serves while it may
// still act alone, and by then most of its debts are closed.
void NoticeKeeper::update_claims() {
  peers_ = count_peers();
  notices::Ids rings;
  notices::Ids running;
  for (const auto& [owner, notice] : news_.notices()) {
    if (owner == owner_) continue;
    rings.insert(notice.rings.begin(), notice.rings.end());
    running.insert(notice.debts.begin(), notice.debts.end());
  }
  unread_.hold_back(rings, claims_.honoured(), news_, now(), lease_.length() / 4);
  if (own_.in_use) rings.insert(own_.in_use->id);
  if (own_.pending && peers_ != 0) rings.insert(own_.pending->id);
  for (const OwnRing& each : own_.closing) rings.insert(each.id);
  for (const notices::Identity server : debts_.claimed()) {
    const auto leaves_it_out = [server](const auto& ring) { return ring && ring->debts.contains(server); };
    const bool costs_nothing = leaves_it_out(own_.in_use) && (!own_.pending || leaves_it_out(own_.pending));
    if ((peers_ != 0 && !may_act_alone_) || costs_nothing) running.insert(server);
  }
  running.insert(rings.begin(), rings.end());
  claims_.update(std::move(running), ever_posted_);

  honoured_.update(claims_.honoured(), std::move(rings), own_, news_);
}

void NoticeKeeper::honour_also(const notices::Ids& keys) {
  if (!honoured_.set_routes(keys)) return;
  unsettled_at_ = now();
  has_changed_ = true;
  poke();
}

void NoticeKeeper::look_ahead() {
  update_claims();
  update_outlook();
  has_changed_ = false;
}

void NoticeKeeper::update_outlook() {
  Outlook next{.honoured = claims_.honoured(), .permit = lease_.permit(), .history_version = news_.history_version()};
  for (const notices::Identity server : debts_.open()) {
    if (claims_.is_heard_by_all(server, news_, owner_) && peers_ == 0) next.owed.insert(server);
  }
  if (own_.in_use) next.owed.insert(own_.in_use->debts.begin(), own_.in_use->debts.end());
  if (peers_ != 0) next.behind = debts_.claimed();
  const bool needs_flag = own_.in_use && own_.in_use->spreads_keys && lease_.is_granted();
  next.is_alone = peers_ == 0 && (!needs_flag || (notice_.is_alone && alone_at_ <= ever_posted_));
  next.is_cut_off = !lease_.is_granted() && round_.is_complete && !round_.is_answered && round_.asked >= lapsed_at_;
  // The writes that fail under it are kept from the keys' other servers by its floors.
  if (next.is_cut_off && peers_ == 0 && own_.in_use) own_.in_use->is_used = true;

  if (!std::ranges::includes(outlook_.honoured, next.honoured) || next.history_version != outlook_.history_version)
    unsettled_at_ = now();
  if (next.history_version != outlook_.history_version) {
    for (Monitor* const monitor : monitors_) monitor->board().inherit_floors();
    past_changed_.pulse();
  }
  // Proxies with different files may well go on so.
  const auto has_other_file = [this](const auto& each) {
    return peers_ != 0 && !own_.any_of([&](const OwnRing& own) { return own.ring.file == each.second.file; });
  };
  next.is_settling =
      now() - unsettled_at_ < (std::ranges::any_of(honoured_.rings(), has_other_file) ? timeout_ : 2 * lease_.length());
  if (std::exchange(outlook_, next) != next) on_new_floors();
  if (own_.pending && may_switch()) context_.notices_changed.raise();
}

void NoticeKeeper::on_new_floors() {
  has_changed_ = true;
  context_.notices_changed.raise();
}

// A late append or incr would lift a leftover above the reading, and only the proxy that sent it knows its key.
notices::Ids NoticeKeeper::may_lay_floors(const Monitor& monitor) {
  const auto doubts_it = [&](const auto& each) {
    return each.second.doubts.contains(monitor.identity()) && (each.first != owner_ || peers_ != 0);
  };
  if (is_catching_up_ || is_stopped_ || is_silent_ || is_poked_ || unadopted_since_ || !monitor.endpoint() ||
      std::ranges::any_of(news_.notices(), doubts_it) ||
      context_.removed_servers.may_still_write_to(*monitor.endpoint()))
    return {};
  notices::Ids keys;
  for (const auto& [key, past] : news_.past()) {
    if (past.tick < std::min(round_.posted, tick_) && (past.is_fold || !honoured_.running_past().contains(key)))
      keys.insert(key);
  }
  return keys;
}

bool NoticeKeeper::is_at_rest() {
  const auto is_busy = [](Monitor* monitor) { return monitor->board().has_work(); };
  return is_posted() && !has_changed_ && !is_poked_ && !unadopted_since_ &&
         (lease_.is_granted() || outlook_.is_cut_off || advice_.is_unused_overtaken()) &&
         std::ranges::none_of(monitors_, is_busy);
}

void NoticeKeeper::pace_visits() {
  const bool is_stirred = pace_.note(news_, monitors_, peers_ != 0, now());
  // One that has answered the last call may have ended since.
  if (is_stirred || own_.pending || !lease_.is_granted() || (outlook_.is_settling && honoured_.rings().size() > 1))
    roll_call_.want();
  for (Monitor* const monitor : monitors_) {
    const bool is_late = is_catching_up_ && monitor->board().asked() && *monitor->board().asked() < lapsed_at_;
    monitor->prober().visit_within(is_late || monitor->board().has_work() ? net::Duration()
                                                                          : pause(monitor->board().is_answering()));
  }
}

net::Duration NoticeKeeper::pause(bool is_answering) const {
  return is_answering ? pace_.pause(peers_, now()) : pace_.pause_in_silence(outlook_.is_cut_off, monitors_.size());
}

void NoticeKeeper::update_advice() {
  notices::Identities servers;
  for (const Monitor* const monitor : monitors_) servers.insert(monitor->identity());
  if (lease_.is_granted()) lift_drains_but_of(servers);
  const auto is_behind = [this](notices::Identity server) {
    return outlook_.honoured.contains(server) && !own_.in_use->debts.contains(server);
  };
  const bool has_server_behind = own_.in_use && std::ranges::any_of(servers, is_behind);
  if (!advice_.update({owner_, notice_, servers, peers_ != 0, has_server_behind, lease_.length(), now()})) return;
  has_plan_news_ = true;
  context_.news.raise();
}

// And but for those of the other rings in use.
void NoticeKeeper::lift_drains_but_of(const notices::Identities& servers) {
  for (const notices::Identity server : notices::Identities(news_.drains())) {
    const auto has_it = [&](const auto& each) {
      return news_.ring(each.first) == nullptr || news_.ring(each.first)->servers.contains(server);
    };
    if (!servers.contains(server) && std::ranges::none_of(honoured_.rings(), has_it)) lift_drain(server);
  }
}

// Another region's memcached are ejected by that region's proxies alone, even while none of those is heard.
bool NoticeKeeper::is_guest() const {
  const auto is_proxy = [](const Monitor* each) { return each->abilities() && each->abilities()->is_proxy; };
  return is_remote_ && std::ranges::none_of(monitors_, is_proxy);
}

void NoticeKeeper::judge(PoolReport& report) {
  step();
  has_plan_news_ = false;
  advice_.judge(report, peers_ != 0 || is_guest());
}

}  // namespace ketamux::control
