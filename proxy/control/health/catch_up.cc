#include "proxy/control/health/catch_up.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {
namespace {

using backend::Call;

constexpr size_t kDeletesPerStep = 512;
constexpr size_t kRepairsPerStep = 128;

}  // namespace

base::Task<CatchUp::Step> CatchUp::step(std::optional<Examiner::Sharing> sharing,
                                        std::optional<pool::ServerId> in_service) {
  if (unpublished_floor_) co_return Step();
  const freshness::Journal::Work work = journal_.next_work(in_service ? kRepairsPerStep : kDeletesPerStep);
  Step step{.has_more = true};
  if (work.flush) {
    step.failure = co_await replay_flush(*work.flush);
  } else if (work.floor) {
    step.failure = co_await read_floor(*work.floor, sharing);
  } else if (!work.deletes.empty() && in_service) {
    if (pool_) pool_->repairs.ask(*in_service, work.deletes);
    step.has_more = false;  // the worker reports when it has got on
  } else if (!work.deletes.empty()) {
    step.failure = co_await replay_deletes(work.deletes);
  } else {
    deletes_owed_ = 0;
    step.has_more = false;
  }
  co_return step;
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

CatchUp::Result CatchUp::read_floor(freshness::Journal::Stamp stamp, std::optional<Examiner::Sharing> sharing) {
  auto reading = sharing ? examiner_.read_shared_floor(*sharing) : examiner_.read_floor();
  const std::optional<freshness::Floor> floor = co_await reading;
  if (!floor) co_return Failure::refused;
  floor_ = *floor;
  unpublished_floor_ = stamp;
  deletes_owed_ = 0;  // all that was owed lies under the floor
  co_return std::nullopt;
}

void CatchUp::on_publishing(freshness::Floor floor, uint64_t view_number, std::shared_ptr<pool::PoolState> pool) {
  pool_ = std::move(pool);
  if (unpublished_floor_ && floor == floor_)
    journal_.floor_laid(*std::exchange(unpublished_floor_, std::nullopt), view_number);
}

CatchUp::Result CatchUp::replay_deletes(const freshness::MissedKeys::Deletes& deletes) {
  if (deletes_owed_ == kNotCounted) deletes_owed_ = journal_.summary().keys;
  std::vector<Call> calls;
  for (const auto& entry : deletes) calls.push_back(connection_.call(protocol::delete_command, entry.first));
  std::optional<Failure> failure;
  for (size_t i = 0; i < calls.size(); ++i) {
    co_await calls[i].wait();
    // A server that cannot be told of a key that is not text has never been given it.
    if (calls[i]->is_accepted() || calls[i]->failure == Failure::unsupported) {
      journal_.deleted(deletes[i].first, deletes[i].second);
    } else {
      failure = calls[i]->cause();
    }
  }
  if (!failure && deletes_owed_ != kNotCounted) deletes_owed_ -= std::min(deletes_owed_, calls.size());
  co_return failure;
}

}  // namespace ketamux::control
