#include "proxy/control/health/catch_up.h"

#include <deque>

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {
namespace {

using backend::Call;

constexpr size_t kDeletesPerStep = 512;

// One key of the journal, with its lock if that is needed.
struct Deletion {
  Deletion(std::string_view key, freshness::Journal::Stamp of_write) : claim{ring::HashedKey(key)}, stamp(of_write) {}
  ~Deletion() {
    if (locks != nullptr) locks->remove(claim);
  }
  Deletion(const Deletion&) = delete;
  Deletion& operator=(const Deletion&) = delete;

  pool::KeyLocks::Claim claim;
  freshness::Journal::Stamp stamp;
  pool::KeyLocks* locks = nullptr;
  Call call;
};

}  // namespace

base::Task<CatchUp::Step> CatchUp::step(std::optional<Examiner::Sharing> sharing) {
  if (unpublished_floor_) co_return Step();
  const freshness::Journal::Work work = journal_.next_work(kDeletesPerStep);
  Step step{.has_more = true};
  if (work.flush) {
    step.failure = co_await replay_flush(*work.flush);
  } else if (work.floor) {
    step.failure = co_await read_floor(*work.floor, sharing);
  } else if (!work.deletes.empty()) {
    step = co_await replay_deletes(work);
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

// In service, a delete holds its key's lock, or it could land after a client's new write and remove that. A key whose
// lock is taken is left for later.
base::Task<CatchUp::Step> CatchUp::replay_deletes(const freshness::Journal::Work& work) {
  const bool is_in_service = is_caught_up() && pool_;
  if (deletes_owed_ == kNotCounted) deletes_owed_ = journal_.summary().keys;
  std::deque<Deletion> deletions;
  protocol::Line line;
  for (const auto& [key, stamp] : work.deletes) {
    Deletion& deletion = deletions.emplace_back(key, stamp);
    if (is_in_service && pool_->locks.add(deletion.claim)) deletion.locks = &pool_->locks;
    if (is_in_service && (deletion.locks == nullptr || journal_.standing_of(key, UINT64_MAX).stamp != stamp)) {
      deletions.pop_back();
    } else {
      deletion.call = connection_.call(delete_command(key, line));
    }
  }
  Step step{.has_more = !deletions.empty()};
  for (; !deletions.empty(); deletions.pop_front()) {
    const Deletion& deletion = deletions.front();
    co_await deletion.call.wait();
    // A server that cannot be told of a key that is not text has never been given it.
    if (!deletion.call->is_accepted() && deletion.call->failure != Failure::unsupported) {
      step.failure = deletion.call->cause();
      continue;
    }
    journal_.deleted(deletion.claim.key.text, deletion.stamp);
    if (deletes_owed_ != 0 && deletes_owed_ != kNotCounted) --deletes_owed_;
  }
  co_return step;
}

}  // namespace ketamux::control
