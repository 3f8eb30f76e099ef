#include "proxy/control/health/catch_up.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {
namespace {

using backend::Call;

constexpr size_t kDeletesPerStep = 512;

}  // namespace

base::Task<CatchUp::Step> CatchUp::step() {
  if (unpublished_floor_) co_return Step();
  const shared::Journal::Work work = journal_.next_work(kDeletesPerStep);
  Step step{.has_more = true};
  if (work.flush) {
    step.failure = co_await replay_flush(*work.flush);
  } else if (work.floor) {
    step.failure = co_await read_floor(*work.floor);
  } else if (!work.deletes.empty()) {
    step.failure = co_await replay_deletes(work);
  } else {
    deletes_owed_ = 0;
    step.has_more = false;
  }
  co_return step;
}

// A delayed flush is due at the time that the client meant.
CatchUp::Result CatchUp::replay_flush(const shared::Journal::Flush& flush) {
  using std::chrono::seconds;
  const auto left = std::chrono::ceil<seconds>(flush.asked + seconds(flush.time) - connection_.thread().loop.now());
  protocol::Line line;
  const Call call =
      connection_.call(flush_command(flush.time > protocol::kLongestDelay ? flush.time : left.count(), line));
  co_await call.wait();
  if (call->has_run()) journal_.flushed(flush.stamp, call->is_accepted());
  co_return call->failure;
}

CatchUp::Result CatchUp::read_floor(shared::Journal::Stamp stamp) {
  const std::optional<shared::Floor> floor = co_await examiner_.read_floor();
  if (!floor) co_return Failure::refused;
  floor_ = *floor;
  unpublished_floor_ = stamp;
  deletes_owed_ = 0;  // all that was owed lies under the floor
  co_return std::nullopt;
}

void CatchUp::on_publishing(shared::Floor floor, uint64_t view_number) {
  if (unpublished_floor_ && floor == floor_)
    journal_.floor_laid(*std::exchange(unpublished_floor_, std::nullopt), view_number);
}

CatchUp::Result CatchUp::replay_deletes(const shared::Journal::Work& work) {
  if (deletes_owed_ == kNotCounted) deletes_owed_ = journal_.summary().keys;
  std::vector<Call> calls;
  protocol::Line line;
  for (const auto& entry : work.deletes) calls.push_back(connection_.call(delete_command(entry.first, line)));
  std::optional<Failure> failure;
  for (size_t i = 0; i < calls.size(); ++i) {
    co_await calls[i].wait();
    // A server that cannot be told of a key that is not text has never been given it.
    if (!calls[i]->is_accepted() && calls[i]->failure != Failure::unsupported) {
      failure = calls[i]->cause();
      continue;
    }
    journal_.deleted(work.deletes[i].first, work.deletes[i].second);
    if (deletes_owed_ != 0 && deletes_owed_ != kNotCounted) --deletes_owed_;
  }
  co_return failure;
}

}  // namespace ketamux::control
