#include "proxy/control/copier/renewer.h"

#include "proxy/control/announcements.h"
#include "proxy/control/copier/givers.h"
#include "proxy/notices/folding.h"

namespace ketamux::control {
namespace {

using freshness::Floor;

std::string why_not_renewed(const std::optional<Abilities>& abilities, const Floor& floor) {
  if (!abilities || floor.cas == Floor::kUnknown) return "its CAS cannot tell old items from new";
  if (!abilities->version.has_final_meta_syntax()) return "it is older than 1.6.10";
  // An ms that finds no room deletes the item.
  return abilities->evicts ? "" : "it runs with -M";
}

}  // namespace

// A new ring only raises floors, so a walk can go on under it. But it would pass over the keys of a server that is out.
void Renewer::take_view(std::shared_ptr<const pool::PoolView> view, std::shared_ptr<PoolNotices> notices,
                        notices::Id keys) {
  if (notices != notices_ || keys != keys_) stop();
  if (std::ranges::any_of(walks_, [&](const auto& each) { return !serving(*view).contains(each.first); })) end_walks();
  if (view_ && view_->ring_version != view->ring_version) failed_.clear();
  view_ = std::move(view);
  notices_ = std::move(notices);
  keys_ = keys;
  has_news_.raise();
  if (keys_ != 0 && tasks_.empty()) tasks_.start(run());
}

void Renewer::stop() {
  tasks_.abandon();
  begin_anew(0);
}

void Renewer::end_walks() {
  walkers_.abandon();
  walks_.clear();
}

void Renewer::begin_anew(notices::Tick up_to) {
  if ((up_to == 0) != (own_.up_to == 0)) announce_renewal(pool_.settings(), up_to != 0, events_);
  end_walks();
  own_ = {up_to};
  failed_.clear();
  reported_.clear();
  if (notices_) notices_->keeper.set_renewed({});
}

notices::Tick Renewer::due() const {
  const NoticeKeeper& keeper = notices_->keeper;
  const notices::Ring* const ring = keeper.own().ring_in_use();
  return keys_ != 0 && ring != nullptr ? renewal_due(keeper.news(), *ring, has_member_out(*view_)) : 0;
}

Floor Renewer::floor_of_fold(pool::ServerId server, notices::Tick tick) const {
  const NoticeKeeper& keeper = notices_->keeper;
  const ServerFloors& floors = context_.monitors.at(server)->board().floors();
  Floor floor;
  for (const auto& [key, past] : keeper.news().past()) {
    const bool is_of_another = past.of == notices::Past::Of::debt && key != view_->servers.at(server).identity;
    if (past.tick <= tick && !is_of_another && key != keeper.own().ring_in_use()->past)
      floor = both_of(floor, floors.of({key, past.tick}));
  }
  return floor;
}

std::map<pool::ServerId, Floor> Renewer::work_left() const {
  std::map<pool::ServerId, Floor> left;
  const notices::Tick tick = due();
  if (tick == 0) return left;
  const NoticeKeeper& keeper = notices_->keeper;
  notices::Identities over = renewed_by(keeper.news(), keys_, tick);
  if (own_.up_to >= tick) over.insert(own_.servers.begin(), own_.servers.end());
  over.insert(failed_.begin(), failed_.end());
  for (const pool::ServerId id : serving(*view_)) {
    const pool::ServerView& server = view_->servers.at(id);
    if (over.contains(server.identity) || !server.endpoint || !is_own_share(keeper, keys_, server.identity, {}))
      continue;
    if (const Floor floor = floor_of_fold(id, tick); !floor.is_contested()) left[id] = floor;
  }
  return left;
}

base::Task<> Renewer::run() {
  net::Loop& loop = context_.thread.loop;
  NoticeKeeper& keeper = notices_->keeper;
  for (;;) {
    // While work is due, the shares change as proxies come and go.
    if (own_.up_to != 0) {
      net::Alarm next_look(loop, pool_.settings().health.interval);
      co_await first_of(has_news_, next_look);
    } else {
      co_await first_of(has_news_, keeper.past_changed());
    }
    has_news_.lower();
    const notices::Tick tick = due();
    if (tick == 0 ? own_.up_to != 0 : tick > own_.up_to) begin_anew(tick);
    if (own_.up_to == 0) continue;
    const auto left = work_left();
    // Each post has every proxy read every board.
    if (left.empty()) keeper.set_renewed({own_});
    if (!obstacle_in(*view_, loop).empty()) continue;
    for (const auto& entry : left) {
      const Floor floor = floor_of_fold(entry.first, own_.up_to);
      if (walks_.size() < kMostWalks && !walks_.contains(entry.first) && !floor.is_contested())
        walkers_.start(renew(entry.first, floor));
    }
  }
}

base::Task<> Renewer::renew(pool::ServerId server, Floor floor) {
  std::string cause = floor ? why_not_renewed(context_.monitors.at(server)->abilities(), floor) : "";
  if (floor && cause.empty()) {
    const ServerWalk::Surroundings around{context_, pool_, view_, jobs_, room_, progress_};
    ServerWalk& walk = walks_.try_emplace(server, around, walks::OldItems{server, floor.cas}).first->second;
    cause = co_await walk.run();
    walks_.erase(server);
  }
  const pool::ServerView& renewed = view_->servers.at(server);
  (cause.empty() ? own_.servers : failed_).insert(renewed.identity);
  if (!cause.empty() && reported_.insert(renewed.identity).second)
    announce_old_items(renewed.name, pool_.settings(), cause, events_);
  has_news_.raise();
}

}  // namespace ketamux::control
