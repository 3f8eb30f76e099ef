#include "proxy/control/health/catch_up.h"

#include <algorithm>

#include "proxy/control/health/monitor.h"

namespace ketamux::control {
namespace {

using backend::Call;
using Standing = freshness::Journal::Standing;

constexpr size_t kDeletesPerStep = 512;
constexpr size_t kRepairsPerStep = 128;

}  // namespace

CatchUp::CatchUp(Parts parts, std::function<void()> on_step)
    : context_(parts.context),
      connection_(parts.connection),
      prober_(parts.prober),
      journal_(parts.journal),
      role_(parts.role),
      poster_(parts.poster),
      monitor_(parts.monitor),
      id_(parts.id),
      on_step_(std::move(on_step)),
      has_work_(context_.thread.loop) {}

void CatchUp::inherit(const freshness::SavedJournal& saved) {
  has_inherited_keys_ = has_inherited_keys_ || !saved.stale.empty();
  for (const std::string& key : saved.stale) journal_.record(key);
  for (const std::string& key : saved.unsettled) journal_.record_unsettled(key);
  if (saved.doubts_all || !saved.in_doubt.empty() || !saved.harmless.empty()) {
    answering_since_.reset();
    if (!inherited_doubt_) inherited_doubt_.emplace(journal_);
    for (const std::string& key : saved.in_doubt) inherited_doubt_->add(key);
    for (const std::string& key : saved.harmless) inherited_doubt_->add(key, true);
    if (saved.doubts_all) inherited_doubt_->add_all_keys();
  }
  if (saved.flush) journal_.record_flush(*saved.flush);
  if (saved.needs_floor) journal_.distrust_all();
}

void CatchUp::on_probed(bool is_answered) {
  const net::Time now = context_.thread.loop.now();
  answering_since_ = is_answered ? std::optional(answering_since_.value_or(now)) : std::nullopt;
  if (is_answered && now - *answering_since_ >= kInheritedDoubt) {
    inherited_doubt_.reset();
    context_.removed_servers.end_inherited_doubt(*prober_.endpoint());
  }
  if (is_answered) hurry();
}

void CatchUp::on_publishing(uint64_t view_number, std::shared_ptr<pool::PoolState> pool) {
  pool_ = std::move(pool);
  if (unpublished_floor_) journal_.floor_laid(*std::exchange(unpublished_floor_, std::nullopt), view_number);
  hurry();
}

void CatchUp::doubt_for_a_while() {
  answering_since_.reset();
  if (prober_.endpoint()) context_.removed_servers.inherit_doubt(*prober_.endpoint());
}

// A drained server is kept caught up too, so that its journal does not overflow however long it stays out.
base::Task<> CatchUp::run() {
  for (;;) {
    co_await has_work_.wait();
    // Any write in flight that could undo a step has ended then, or is in the journal as a doubt. So it has when
    // the process stops, whose workers adopt no more views.
    for (has_work_.lower(); !context_.view_is_adopted.is_raised() && !context_.is_leaving; has_work_.lower())
      co_await first_of(context_.view_is_adopted, has_work_);
    if (!prober_.may_call() || unpublished_floor_ || context_.is_silent) continue;
    if (!is_caught_up() && context_.removed_servers.may_still_write_to(*prober_.endpoint())) continue;
    const std::optional<Failure> failure = co_await step();
    if (failure) prober_.note_failed_call("cannot catch up: " + connection_.fault_behind(*failure).text());
    on_step_();
  }
}

// Among other proxies, what a server has missed without being owed was confirmed to nobody.
bool CatchUp::has_missed_only_failed_writes() const {
  return poster_.has_peers() && !poster_.owes(monitor_.identity());
}

// A primary would go on without the item that its followers have.
bool CatchUp::replays_at_stop() const {
  return !has_missed_only_failed_writes() && !(role_.is_routed_to && role_.shares_keys);
}

// Keys that an earlier process left, for a server in service that is owed nothing, are of writes that failed. The
// others have gone on since, so a delete now could undo what they have confirmed.
void CatchUp::waive_if_overtaken() {
  has_inherited_keys_ = has_inherited_keys_ && journal_.hides_items();
  if (!has_inherited_keys_ || !role_.is_routed_to || !has_missed_only_failed_writes()) return;
  has_inherited_keys_ = false;
  journal_.waive();
}

// A delete on this connection could land after a client's new write, so while workers may write, one of them does it.
// A proxy that is alone may put a server into service as soon as it is caught up. Among others, it is contested until
// the journal is empty.
CatchUp::Result CatchUp::step() {
  waive_if_overtaken();
  const bool is_for_worker =
      context_.is_leaving ? !replays_at_stop() : role_.is_routed_to || (is_caught_up() && !poster_.has_peers());
  const freshness::Journal::Work work = journal_.next_work(is_for_worker ? kRepairsPerStep : kDeletesPerStep);
  if (!work.flush && !work.floor && (is_for_worker || work.deletes.empty())) {
    if (work.deletes.empty()) deletes_owed_ = 0;
    // Even in a pause, since the writes that it waits for may wait for the debt, which would lapse and cost all items.
    const bool pays_debt = poster_.has_peers() && poster_.owes(monitor_.identity());
    if (!work.deletes.empty() && pool_ && (!context_.is_paused || pays_debt)) pool_->repairs.ask(id_, work.deletes);
    co_return std::nullopt;
  }
  hurry();  // there may be more
  if (work.flush) co_return co_await replay_flush(*work.flush);
  if (!work.floor) co_return co_await replay_deletes(work.deletes);
  give_up_keys(*work.floor);
  co_return std::nullopt;
}

// A delayed flush is due at the time that the client meant.
CatchUp::Result CatchUp::replay_flush(const freshness::Journal::Flush& flush) {
  using std::chrono::seconds;
  const auto left = std::chrono::ceil<seconds>(flush.asked + seconds(flush.time) - connection_.thread().loop.now());
  protocol::Line line;
  const Call call =
      connection_.call(flush_command(flush.time > protocol::kLongestDelay ? flush.time : left.count(), line));
  co_await call.wait();
  if (call->has_run()) journal_.flushed(flush.stamp, call->is_accepted());
  co_return call->failure;
}

void CatchUp::give_up_keys(freshness::Journal::Stamp stamp) {
  deletes_owed_ = 0;
  if (has_missed_only_failed_writes()) return journal_.waive();
  poster_.declare_loss(monitor_.identity());
  unpublished_floor_ = stamp;
}

CatchUp::Result CatchUp::replay_deletes(const freshness::MissedKeys::Deletes& deletes) {
  if (deletes_owed_ == kNotCounted) deletes_owed_ = journal_.summary().keys;
  std::vector<Call> calls;
  for (const auto& [key, stamp] : deletes) {
    // A drained server may still be the primary, and an unsettled item is a good one.
    const bool is_kept = role_.is_routed_to && journal_.standing_of(key, UINT64_MAX).kind == Standing::Kind::current;
    calls.push_back(is_kept ? Call() : connection_.call(protocol::delete_command, key));
  }
  std::optional<Failure> failure;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]) co_await calls[i].wait();
    // A server that cannot be told of a key that is not text has never been given it.
    if (!calls[i] || calls[i]->is_accepted() || calls[i]->failure == Failure::unsupported) {
      journal_.deleted(deletes[i].first, deletes[i].second);
    } else {
      failure = calls[i]->cause();
    }
  }
  if (!failure && deletes_owed_ != kNotCounted) deletes_owed_ -= std::min(deletes_owed_, calls.size());
  co_return failure;
}

}  // namespace ketamux::control
