#include "proxy/control/health/examiner.h"

#include <algorithm>

namespace ketamux::control {

using backend::Call;
using freshness::Floor;
using protocol::StatsReply;
using namespace std::chrono_literals;

void Examiner::resume(uint32_t last_serial) {
  resumed_after_ = last_serial_ = std::max(last_serial_, last_serial);
  is_new_connection_ = true;  // so that the next probe reads the counter
  news_.emptied_after = 0;
  news_.reading = {};
}

base::Task<> Examiner::examine() {
  const bool is_new_connection = std::exchange(is_new_connection_, false);
  look_for_other_processes(is_new_connection);
  // A reading voids the floors of a server that has been emptied, fills in unknown ones, and keeps up with
  // renumberings.
  const auto needs_reading = [&](Floor floor) { return is_new_connection || floor.cas == Floor::kUnknown; };
  bool reads = std::ranges::any_of(role_.floors, needs_reading);
  if (!reads && std::ranges::any_of(role_.floors, &Floor::may_renumber)) reads = !co_await may_skip_reading();
  if (!reads) co_return;
  skipped_readings_ = 0;
  co_await read_floor();
}

// A reading takes four commands. While this proxy has no requests for the server, one shows that the slab mover rests.
// A move casts doubt on all that other proxies have stored since the last reading, so that must not get very old.
base::Task<bool> Examiner::may_skip_reading() {
  constexpr int kMostSkipped = 30;
  const uint64_t replies = server_.total(&BackendCounters::counters, stats::Backend::replies);
  if (std::exchange(replies_, replies) != replies || ++skipped_readings_ > kMostSkipped) co_return false;
  const Call call = connection_.call(protocol::kStatsCommand);
  co_await call.wait();
  co_return !call->is_accepted() || freshness::tally_in(StatsReply(call->reply)).is_quiet_since(news_.reading.tally);
}

bool Examiner::wants_greeting() const {
  return !is_greeted_ ||
         (failed_greetings_ != 0 && abilities_->may_be_memcached() && connection_.thread().loop.now() >= next_stats_);
}

base::Task<> Examiner::greet(std::string version) {
  is_new_connection_ = true;
  Abilities learnt(version);
  protocol::ServerProcess process;
  const net::Time now = connection_.thread().loop.now();
  if (learnt.may_be_memcached() && now >= next_stats_) {
    const Call stats = connection_.call(protocol::kStatsCommand);
    const Call settings = connection_.call(protocol::kSettingsCommand);
    co_await stats.wait();
    co_await settings.wait();
    if (stats->has_run() && settings->has_run()) {
      failed_greetings_ = 0;
      learnt.learn(StatsReply(stats->reply), StatsReply(settings->reply));
      process = StatsReply(stats->reply).process();
    } else if (++failed_greetings_ < 2 || stats->failure == Failure::timeout) {
      co_return;  // the connection has ended, so the next probe greets again
    } else {
      // It may be `stats` itself that ends the connection. Or it was chance, and much depends on the answer.
      next_stats_ = now + std::min<net::Duration>(25ms * (1 << std::min(failed_greetings_, 12)), 1min);
    }
  }
  is_greeted_ = true;
  news_.process = process;
  const bool has_restarted = process_.is_other_than(process);
  if (has_restarted) process_before_ = process_;
  process_ = process;
  if (has_restarted || !learnt.has_counter()) news_.is_counter_lost = true;
  abilities_ = std::move(learnt);
  restarts_ += has_restarted ? 1 : 0;
}

// A restart shows another process too, but ends this connection before the next probe.
void Examiner::look_for_other_processes(bool is_new_connection) {
  if (std::exchange(has_seen_other_process_, false) && !is_new_connection && !abilities_->is_proxy)
    abilities_->is_balanced = true;
  for (BackendCounters& of_worker : server_.counters) {
    const protocol::ServerProcess reached = of_worker.last_reached.exchange({});
    if (reached.is_other_than(process_) && reached != process_before_) has_seen_other_process_ = true;
  }
}

// Only a server that has answered `stats` in its greeting is asked, because on some it ends the connection.
base::Task<std::optional<stats::ServerFigures>> Examiner::read_figures() {
  if (!process_ || failed_greetings_ != 0) co_return std::nullopt;
  const Call call = connection_.call(protocol::kStatsCommand);
  co_await call.wait();
  if (!call->is_accepted()) co_return std::nullopt;
  stats::ServerFigures figures{.read_at = connection_.thread().loop.now()};
  const StatsReply report(call->reply);
  figures.process = report.process();
  for (size_t i = 0; i < figures.values.size(); ++i)
    figures.values[i] = report.number(stats::kServerFields[i].description.name).value_or(0);
  co_return figures;
}

base::Task<std::optional<Floor>> Examiner::read_floor() {
  Floor floor{.serial = next_serial(), .notes_keys = true, .cas = Floor::kUnknown};
  if (!abilities_) co_return std::nullopt;
  if (abilities_->is_proxy) co_return floor;

  const Call call = connection_.call(protocol::kStatsCommand);
  co_await call.wait();
  if (!call->is_accepted() || floor.serial <= resumed_after_) co_return std::nullopt;
  const StatsReply stats(call->reply);
  if (stats.process().is_other_than(process_)) co_return std::nullopt;  // it has yet to be greeted
  if (!abilities_->keeps_items_through_restart) floor.process = stats.process();
  if (stats.number("curr_items") == (holds_board_ ? 1 : 0)) {
    news_.emptied_after = std::max(news_.emptied_after, floor.serial);
    co_return floor;
  }
  if (!abilities_->has_counter()) co_return floor;
  const freshness::MoverTally before = freshness::tally_in(stats);
  co_return co_await read_counter(floor, before);
}

base::Task<std::optional<Floor>> Examiner::read_counter(Floor floor, freshness::MoverTally before) {
  const bool renumbers = !abilities_->version.keeps_cas_of_moved_items();
  const Call store = connection_.call(protocol::kStoreMarker);
  const Call marker = connection_.call(protocol::kReadMarker);
  const Call stats = renumbers ? connection_.call(protocol::kStatsCommand) : Call();
  co_await (renumbers ? stats : marker).wait();
  if (!store->has_run() || !marker->has_run() || (renumbers && !stats->is_accepted()) || floor.serial <= resumed_after_)
    co_return std::nullopt;
  // If the store failed, an older marker may still be there, and would give a floor that is too low.
  abilities_->refuses_marker = store->reply.code != protocol::Code::stored;
  if (abilities_->refuses_marker || marker->reply.cas() == 0) co_return floor;

  floor.notes_keys = floor.may_renumber = renumbers;
  floor.cas = marker->reply.cas();
  if (renumbers) {
    floor.tally = before;
    server_.renumberings.record(before, floor.cas, freshness::tally_in(StatsReply(stats->reply)));
  }
  // A counter that went down has started again, in an empty server.
  if (floor.cas < news_.reading.cas) news_.emptied_after = std::max(news_.emptied_after, news_.reading.serial);
  news_.reading = floor;
  news_.is_counter_lost = false;
  co_return floor;
}

}  // namespace ketamux::control
