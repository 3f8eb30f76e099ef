// How the keeper goes on from an earlier process.
#include "proxy/control/notices/notice_keeper.h"

namespace ketamux::control {

// Other proxies' notices would be out of date, and the boards have those that still run.
void NoticeKeeper::inherit(const SavedNotices& saved, bool has_journals, bool is_takeover) {
  notices::Board board = notices::Board::parse(saved.board);
  std::erase_if(board.lines, [&](const notices::Line& line) {
    return line.kind == notices::Kind::notice && line.key != saved.owner && !saved.predecessors.contains(line.key);
  });
  for (notices::Line& line : board.lines) line.cache = news_.cache();
  news_.merge(board);
  predecessors_ = saved.predecessors;
  lease_.note_earlier_process();
  roll_call_.note_inheritance();
  for (Monitor* const monitor : monitors_) {
    if (saved.floors.contains(monitor->identity()))
      monitor->board().floors().restore(saved.floors.at(monitor->identity()));
    if (is_takeover && saved.silent.contains(monitor->identity())) monitor->board().note_silence(boot_time());
  }
  const auto notice = news_.notices().find(saved.owner);
  if (notice == news_.notices().end()) return;
  if (!has_journals) {
    predecessors_.insert(saved.owner);
    return;
  }
  owner_ = saved.owner;
  tick_ = notice->second.tick;
  debts_.inherit(notice->second.debts, now());
  for (const notices::Id id : notice->second.rings) {
    // Its floors would hide the items of servers that it was to leave out, and that the saved view still relies on.
    if (is_takeover && id == saved.unused_ring) continue;
    if (const notices::Ring* const known = news_.ring(id)) own_.closing.push_back({{id, *known, news_.blobs()}, true});
  }
}

// With the lowest ticks, so that whatever other proxies have posted since then counts too.
void NoticeKeeper::import(const pool::PoolView& view, const conf::Pool& settings, bool is_of_fleet) {
  notices::Tick tick = view.standing->epochs.size() + 1;
  for (const pool::Epoch& then : view.standing->epochs) {
    notices::Blobs blobs;
    notices::Coverage coverage{{}, settings.name, rules_of(*then.keys)};
    for (const pool::Placement& each : then.rings) coverage.rings.push_back(describer_.describe(each, view, blobs));
    // Another proxy's floors for the same ring are others.
    notices::Id key = past_key_of(coverage);
    for (const auto& entry : then.floors) key += entry.second.cas;
    news_.put_past(key, {.coverage = coverage}, --tick, {}, blobs);
    for (const auto& entry : view.servers) {
      const auto floor = then.floors.find(entry.first);
      restore_floor(entry.second.identity, {key, tick},
                    floor != then.floors.end() ? floor->second : freshness::Floor());
    }
  }
  for (const auto& [id, server] : view.servers) {
    if (!is_of_fleet) debts_.inherit({server.identity}, now());  // any of them may have a journal
    const auto floor = view.standing->floors_over_all.find(id);
    if (is_of_fleet && server.state != State::up) {
      declare_loss(server.identity);
    } else if (floor != view.standing->floors_over_all.end()) {
      const notices::Tick by_cas = floor->second.cas == freshness::Floor::kUnknown ? 1 : floor->second.cas;
      news_.put_past(server.identity, {.of = notices::Past::Of::debt}, by_cas, {});
      restore_floor(server.identity, {server.identity, by_cas}, floor->second);
    }
    const auto backend = std::ranges::find(settings.backends, server.name, &conf::Backend::name);
    if (server.state == State::drained && backend != settings.backends.end() && !backend->is_drained)
      news_.put_drain(server.identity, true, 1);
  }
}

void NoticeKeeper::restore_floor(notices::Identity server, ServerFloors::Entry entry, const freshness::Floor& floor) {
  for (Monitor* const monitor : monitors_) {
    if (monitor->identity() == server) monitor->board().floors().restore({.table = {{entry, floor}}});
  }
}

SavedNotices NoticeKeeper::save() const {
  SavedNotices saved{owner_, notices::Board::first_line(1) + news_.rewrite({}, "")};
  for (const Monitor* const monitor : monitors_) {
    const BoardVisitor& board = monitor->board();
    if (auto floors = board.floors().save(); !floors.table.empty() || floors.last_serial != 0)
      saved.floors[monitor->identity()] = std::move(floors);
    if (board.asked() && !board.is_answering()) saved.silent.insert(monitor->identity());
  }
  if (own_.pending && std::ranges::count(own_.closing, own_.pending->id, &OwnRing::id) == 0)
    saved.unused_ring = own_.pending->id;
  std::ranges::copy_if(predecessors_, std::inserter(saved.predecessors, saved.predecessors.end()),
                       [this](notices::Id each) { return news_.notices().contains(each); });
  return saved;
}

// Once all boards have been read for the first time.
void NoticeKeeper::begin_serving() {
  const auto holds_notices = [](const Monitor* monitor) { return monitor->board().has_found_notices(); };
  if (std::ranges::any_of(monitors_, holds_notices)) {
    lease_.note_earlier_process();
  } else {
    // The lock on its state shows that they have ended.
    for (const notices::Id predecessor : predecessors_) {
      if (!news_.notices().contains(predecessor)) continue;
      take_backlogs_of(predecessor);
      end_notice(news_, predecessor, next_tick());
    }
    if (is_unsure_) news_.put_past(1, {.of = notices::Past::Of::all_keys}, next_tick(), {});
  }
  // Or else it would bring a dead server back for as many probes as it takes to eject one.
  const notices::Ring* const running = advice_.newest_for(0);
  const notices::Ring* const last = running != nullptr ? running : news_.ring(news_.last_ring());
  for (Monitor* const monitor : monitors_) {
    if (last != nullptr && last->down.contains(monitor->identity()) && !monitor->health().is_credible())
      monitor->begin_down();
  }
}

base::Task<> NoticeKeeper::leave_journals() { return left_journals_.leave(monitors_, debts_.claimed(), news_.cache()); }

bool NoticeKeeper::has_left_journals(const notices::Ticked<notices::Notice>& notice) const {
  return notice.is_stopped && !notice.journals.empty() && notice.tags[0] == news_.tags()[0] &&
         !left_journals_.is_lost(notice.journals) && std::ranges::includes(notice.debts, notice.doubts);
}

// Before it first serves, and if it is alone, it goes on under that proxy's notice, as it would with its state.
bool NoticeKeeper::awaits_left_journals() {
  const auto left =
      std::ranges::find_if(news_.notices(), [this](const auto& each) { return has_left_journals(each.second); });
  if (has_begun_ || tick_ != 0 || count_peers() != 0 || left == news_.notices().end()) return false;
  if (!left_journals_.take(left->second, monitors_, news_.cache())) return left_journals_.is_fetching();
  take_backlogs_of(left->first);
  owner_ = left->first;
  tick_ = left->second.tick;
  debts_.inherit(left->second.debts, now());
  return false;
}

// Whoever honours the stopped proxy's debts goes on to honour the same of this one, so they need no floors.
void NoticeKeeper::take_left_journals() {
  const auto is_own_debt = [this](notices::Identity server) {
    return own_.in_use && own_.in_use->debts.contains(server) && claims_.is_heard_by_all(server, news_, owner_);
  };
  const auto left = std::ranges::find_if(news_.notices(), [&](const auto& each) {
    return has_left_journals(each.second) && std::ranges::all_of(each.second.debts, is_own_debt);
  });
  if (left == news_.notices().end() || !left_journals_.take(left->second, monitors_, news_.cache())) return;
  take_backlogs_of(left->first);
  news_.end_notice(left->first, left->second.tick);
}

}  // namespace ketamux::control
