// What the keeper makes of all notices: what the next view is to honour, which floors are due, and what the planner is
// to go on from.
#include "proxy/control/notices/notice_keeper.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

void mix(uint64_t& hash, uint64_t number) {
  hash = ring::xxh3({reinterpret_cast<const char*>(&number), sizeof number}) + 31 * hash;
}

bool shares_a_ring(const notices::Ring& one, const notices::Ring& other) {
  return std::ranges::any_of(one.coverage.rings, [&](const notices::Spread& spread) {
    return std::ranges::count(other.coverage.rings, spread.layout, &notices::Spread::layout) != 0;
  });
}

}  // namespace

const notices::Ring* NoticeKeeper::ring(notices::Id id) const {
  for (const auto* own : {&in_use_, &pending_}) {
    if (*own && (*own)->id == id) return &(*own)->ring;
  }
  const auto closing = std::ranges::find(closing_, id, &OwnRing::id);
  if (closing != closing_.end()) return &closing->ring;
  return honoured_rings_.contains(id) ? &honoured_rings_.at(id) : news_.ring(id);
}

// A proxy that is alone keeps its own claims apart by its hand-overs and its journals. It still says that it has heard
// those that cost it nothing, so that a second proxy with the same ring need not wait.
void NoticeKeeper::update_claims() {
  peers_ = count_peers();
  notices::Ids rings;
  notices::Ids running;
  for (const auto& [owner, notice] : news_.notices()) {
    if (owner == owner_) continue;
    rings.insert(notice.rings.begin(), notice.rings.end());
    running.insert(notice.debts.begin(), notice.debts.end());
  }
  if (in_use_) rings.insert(in_use_->id);
  if (pending_ && peers_ != 0) rings.insert(pending_->id);
  for (const OwnRing& each : closing_) rings.insert(each.id);
  for (const notices::Identity server : debts_.claimed()) {
    const auto is_needed = [server](const auto& ring) { return !ring || ring->debts.contains(server); };
    if (peers_ != 0 || (is_needed(in_use_) && is_needed(pending_))) running.insert(server);
  }
  running.insert(rings.begin(), rings.end());
  claims_.update(std::move(running), round_.posted);

  const notices::Ids& honoured = claims_.honoured();
  ring_claims_.merge(rings);
  std::erase_if(ring_claims_, [&](notices::Id id) { return !honoured.contains(id); });
  std::erase_if(honoured_rings_, [&](const auto& each) { return !honoured.contains(each.first); });
  running_past_ = also_honoured_;
  for (const notices::Id id : honoured) {
    if (const notices::Ring* const known = is_ring(id) && !honoured_rings_.contains(id) ? ring(id) : nullptr)
      honoured_rings_[id] = *known;
    running_past_.insert(honoured_rings_.contains(id) ? honoured_rings_.at(id).past : id);
  }
  gather_blobs();
}

void NoticeKeeper::gather_blobs() {
  const notices::Blobs before = std::exchange(blobs_, news_.blobs());
  for (const auto* own : {&in_use_, &pending_}) {
    if (*own) blobs_.insert((*own)->blobs.begin(), (*own)->blobs.end());
  }
  for (const OwnRing& each : closing_) blobs_.insert(each.blobs.begin(), each.blobs.end());
  for (const auto& entry : honoured_rings_) {
    for (const notices::Spread& spread : entry.second.coverage.rings) {
      for (const notices::Id id : {spread.layout, spread.servers}) {
        if (before.contains(id)) blobs_.insert(*before.find(id));
      }
    }
  }
}

void NoticeKeeper::honour_also(notices::Ids keys) {
  if (keys == also_honoured_) return;
  also_honoured_ = std::move(keys);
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
  if (in_use_) next.owed.insert(in_use_->debts.begin(), in_use_->debts.end());
  const bool needs_flag = in_use_ && in_use_->spreads_keys && lease_.is_granted();
  next.is_alone = peers_ == 0 && (!needs_flag || (notice_.is_alone && alone_at_ <= round_.posted));
  next.is_cut_off = !lease_.is_granted() && round_.is_complete && !round_.is_answered && round_.asked >= lapsed_at_;
  // The writes that fail under it are kept from the keys' other servers by its floors.
  if (next.is_cut_off && peers_ == 0 && in_use_) in_use_->is_used = true;

  if (!std::ranges::includes(outlook_.honoured, next.honoured) || next.history_version != outlook_.history_version)
    unsettled_at_ = now();
  // Proxies with different files may well go on so.
  const auto has_other_file = [this](const auto& each) {
    const auto is_own = [&](const auto& own) { return own && own->ring.file == each.second.file; };
    return !is_own(in_use_) && !is_own(pending_) && peers_ != 0;
  };
  next.is_settling =
      now() - unsettled_at_ < (std::ranges::any_of(honoured_rings_, has_other_file) ? timeout_ : 2 * lease_.length());
  if (std::exchange(outlook_, next) != next) on_new_floors();
  if (pending_ && may_switch()) context_.notices_changed.raise();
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
    if (past.tick < std::min(round_.posted, tick_) && (past.is_fold || !running_past_.contains(key))) keys.insert(key);
  }
  return keys;
}

bool NoticeKeeper::is_at_rest() {
  const auto is_busy = [](Monitor* monitor) { return monitor->board().has_work(); };
  return is_posted() && !has_changed_ && !is_poked_ && !unadopted_since_ &&
         (lease_.is_granted() || outlook_.is_cut_off) && std::ranges::none_of(monitors_, is_busy);
}

// Only what no notice has said before. So answers, and a proxy that comes or goes with the same ring, hurry nobody.
void NoticeKeeper::notice_stirring() {
  notices::Ids said;
  for (const auto& [owner, notice] : news_.notices()) {
    notices::Id kind = 0;
    for (const notices::Ids* list : {&notice.debts, &notice.unfit, &notice.doubts}) {
      ++kind;
      for (const notices::Id id : *list) said.insert(id + kind);
    }
    said.insert(notice.rings.begin(), notice.rings.end());
    if (notice.is_alone) said.insert(0);
  }
  uint64_t stir = news_.history_version() + (peers_ != 0 ? 1 : 0) * UINT32_MAX;
  for (const notices::Id id : said) mix(stir, id);
  for (const Monitor* const monitor : monitors_) mix(stir, monitor->board().is_answering() ? 1 : 0);
  // One that has answered the last call may have ended since.
  if (pending_ || !lease_.is_granted() || (outlook_.is_settling && honoured_rings_.size() > 1)) roll_call_.want();
  if (std::exchange(stir_, stir) == stir) return;
  stirred_at_ = now();
  roll_call_.want();
}

// After any news the next is likely to follow soon, so the boards are read often at first.
net::Duration NoticeKeeper::pause(bool is_answering) const {
  constexpr std::chrono::milliseconds kWhileCutOff(100);
  constexpr std::chrono::milliseconds kForEachServer(5);
  constexpr std::chrono::microseconds kForEachPeer(1000);
  const auto while_cut_off = std::max(kWhileCutOff, kForEachServer * static_cast<int64_t>(monitors_.size()));
  if (!is_answering) return outlook_.is_cut_off ? std::min<net::Duration>(interval_, while_cut_off) : interval_;
  if (peers_ == 0) return interval_;
  const net::Duration least = kForEachPeer * static_cast<int64_t>(1 + peers_);
  return std::min(interval_, std::max(least, (now() - stirred_at_) / 3));
}

const notices::Ring* NoticeKeeper::newest_for(notices::Id file) const {
  const notices::Ring* newest = nullptr;
  const auto offer = [&](const notices::Ring* each) {
    if (each == nullptr || (file != 0 && each->file != file)) return;
    if (newest == nullptr || std::pair(each->version, each->shape) > std::pair(newest->version, newest->shape))
      newest = each;
  };
  offer(ring_in_use());
  for (const auto& entry : news_.notices()) {
    for (const notices::Id id : entry.second.rings) offer(news_.ring(id));
  }
  return newest;
}

// A process that has no ring yet takes any as the source of a warm-up.
const notices::Ring* NoticeKeeper::base_for(notices::Id file, const pool::PoolView& own) const {
  if (const notices::Ring* const same = newest_for(file);
      same != nullptr && (in_use_ || peers_ != 0 || same->version >= own.ring_version))
    return same;
  if (in_use_) return nullptr;
  if (const notices::Ring* const running = peers_ != 0 ? newest_for(0) : nullptr) return running;
  const notices::Ring* const last = news_.ring(news_.last_ring());
  return last != nullptr && last->version >= own.ring_version ? last : nullptr;
}

void NoticeKeeper::update_verdicts(const notices::Notice& own) {
  notices::Identities servers;
  for (const Monitor* const monitor : monitors_) servers.insert(monitor->identity());
  const notices::Ring* const newest = newest_for(in_use_ ? in_use_->ring.file : 0);
  verdicts_.count(news_, owner_, own, servers, newest, lease_.length() / 2, now());

  const auto is_newest = [newest](const auto& ring) {
    return ring && ring->ring.shape == newest->shape && ring->ring.version == newest->version;
  };
  const bool is_ahead = newest != nullptr && !is_newest(in_use_) && !is_newest(pending_);
  uint64_t plan = (is_ahead ? newest->shape + newest->version : 0) + (peers_ != 0 ? 1 : 0);
  for (const auto& [server, state] : peers_ != 0 ? verdicts_.out() : Verdicts::Out())
    mix(plan, server + static_cast<uint64_t>(state));
  for (const notices::Identity server : notices::Identities(news_.drains())) {
    const auto has_it = [&](const auto& each) {
      return news_.ring(each.first) == nullptr || news_.ring(each.first)->servers.contains(server);
    };
    const bool is_known =
        servers.contains(server) || !lease_.is_granted() || std::ranges::any_of(honoured_rings_, has_it);
    is_known ? mix(plan, server) : lift_drain(server);
  }
  for (const auto& [key, past] : news_.past()) {
    if (past.of == notices::Past::Of::debt && servers.contains(key)) mix(plan, past.tick);
  }
  const auto relies_on_warm_ups = [this](const auto& each) {
    return each.second.file != in_use_->ring.file && shares_a_ring(each.second, in_use_->ring);
  };
  if (in_use_ && peers_ != 0 && std::ranges::any_of(honoured_rings_, relies_on_warm_ups)) relied_on_at_ = now();
  if (std::exchange(plan_, plan) != plan) {
    has_plan_news_ = true;
    context_.news.raise();
  }
  watch_reach();
}

// Of the servers that stay in service although this proxy cannot reach them.
void NoticeKeeper::watch_reach() {
  const auto before = std::exchange(unreachable_since_, {});
  for (Monitor* const monitor : monitors_) {
    pool::Server& server = *monitor->server();
    const bool is_unreachable = peers_ != 0 && !monitor->health().is_up() && monitor->role().is_routed_to;
    if (is_unreachable) unreachable_since_[monitor] = before.contains(monitor) ? before.at(monitor) : now();
    server.is_unreachable = is_unreachable && monitor->health().is_failing_probes();
    const bool stays = is_unreachable && now() - unreachable_since_[monitor] >= lease_.length() * 3 / 4;
    // What it has refused meanwhile must not run when the cut ends.
    if ((server.stays_in_service.exchange(stays) || stays) && peers_ != 0 && monitor->role().is_routed_to &&
        !debts_.has(monitor->role().identity))
      server.journal.waive();
  }
}

void NoticeKeeper::judge(PoolReport& report) {
  step();
  has_plan_news_ = false;
  report.relied_on_at = relied_on_at_;
  const std::set<pool::ServerId> members(report.members.begin(), report.members.end());
  for (auto& [id, server] : report.servers) {
    const auto loss = news_.past().find(server.identity);
    server.last_loss = loss != news_.past().end() ? loss->second.tick : 0;
    if (peers_ != 0) {
      const auto out = verdicts_.out().find(server.identity);
      server.is_fit = out == verdicts_.out().end();
      if (server.state != State::drained) server.state = server.is_fit ? State::up : out->second;
    }
    if (members.contains(id) && news_.drains().contains(server.identity)) server.state = State::drained;
  }
}

}  // namespace ketamux::control
