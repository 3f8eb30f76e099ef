#include "proxy/pool/write_queues.h"

#include "proxy/net/alarm.h"
#include "proxy/pool/key_lock.h"
#include "proxy/pool/write.h"
#include "proxy/protocol/binary.h"

namespace ketamux::pool {
namespace {

using protocol::Effect;

// Other workers wait for the key meanwhile.
constexpr size_t kLargestBatch = 256;
constexpr size_t kCoroutineBytes = 2048;  // that a write takes as it begins, besides what its request is charged with
constexpr std::chrono::milliseconds kExpiryInterval(100);

bool awaits_reply(const Request& request) {
  return request.quiet == protocol::Quiet::no && !(request.binary.is_set && operation_of(request.binary).is_quiet);
}

bool can_share_batch(const Request& one, const Request& other) {
  return one.effect == other.effect && one.is_bulky == other.is_bulky && one.placeholders == other.placeholders;
}

}  // namespace

WriteQueues::WriteQueues(ViewKeeper& keeper)
    : keeper_(keeper),
      queues_(keeper.memory()),
      expiry_timer_(keeper.worker().thread.loop.make_timer([this] { expire_all(); })) {}

void WriteQueues::add(Request& request, Caller& caller) {
  if (!std::exchange(is_expiry_due_, true)) expiry_timer_->start(kExpiryInterval);
  const Waiting write{&request, &caller, keeper_.worker().thread.loop.now()};
  const auto queue = queues_.find(request.hashed_key());
  if (queue == queues_.end()) return tasks_.start(serve(write));
  keeper_.worker().counters.add(stats::Proxy::key_waits);
  queue->second->waiting.push_back(write);
  queue->second->kept.are_wanted = true;
}

base::Task<> WriteQueues::serve(Waiting first) {
  std::array<char, protocol::kMaxKeyBytes> key_bytes;
  const HashedKey key(first.request->hash,
                      {key_bytes.data(), base::copy_short(key_bytes.data(), first.request->key())});
  Queue queue{base::PooledVector<Waiting>(1, first, memory()), KeptClaims(memory())};
  queues_.emplace(key, &queue);

  uint64_t last_view = 0;
  while (!queue.waiting.empty()) {
    KeyLock lock(keeper_, key);
    bool has_lock = lock.try_take();
    if (!has_lock || last_view != keeper_.current()->number) queue.kept = KeptClaims(memory());
    last_view = keeper_.current()->number;
    if (!has_lock) {
      // All that wait begin at once, when a flush_all or a change of the ring ends.
      const base::Reservation room(memory().budget(), kCoroutineBytes + queue.waiting.front().request->slow_path_bytes);
      has_lock = co_await lock.take();
    }
    if (queue.waiting.empty() || !keeper_.is_routed_by(queue.waiting.front().request->config_number)) break;
    if (has_lock) co_await run_batch(key, queue);
  }

  // If any are left, the key may belong to another pool now.
  queues_.erase(key);
  for (const Waiting& write : queue.waiting) write.caller->on_moved(*write.request);
}

base::Task<> WriteQueues::run_batch(HashedKey key, Queue& queue) {
  base::PooledVector<Waiting>& waiting = queue.waiting;
  base::PooledVector<Request*> requests(memory());
  for (const Waiting& write : waiting) {
    if (requests.size() == kLargestBatch || !can_share_batch(*write.request, *waiting.front().request)) break;
    requests.push_back(write.request);
  }
  const auto end = waiting.begin() + static_cast<ptrdiff_t>(requests.size());
  const base::PooledVector<Waiting> batch(waiting.begin(), end, memory());
  waiting.erase(waiting.begin(), end);

  queue.kept.are_wanted = !waiting.empty();
  queue.is_running = true;
  const uint64_t view = keeper_.current()->number;
  const bool has_ended = co_await write(keeper_, key, requests, queue.kept, tasks_);
  queue.is_running = false;
  if (std::exchange(queue.has_failed_overwrite, false)) KeyPlaces(keeper_, key, {}).journal_all();
  if (has_ended) co_return;
  waiting.insert(waiting.begin(), batch.begin(), batch.end());
  net::Alarm next_try(keeper_.worker().thread.loop, kExpiryInterval);
  if (keeper_.current()->number == view) co_await first_of(keeper_.gate_moved(), next_try);
  expire_waiting(key, queue);
}

// Ends the writes that have waited too long, or that nobody waits for any more. A client that has left may still count
// on a set, a delete or a quiet command to run.
void WriteQueues::expire_waiting(HashedKey key, Queue& queue) {
  const net::Time overdue = keeper_.worker().thread.loop.now() - longest_wait_for_key(keeper_.current()->settings);
  std::erase_if(queue.waiting, [&](const Waiting& write) {
    Request& request = *write.request;
    const bool overwrites = request.effect == Effect::overwrites;
    if (!overwrites && awaits_reply(request) && write.caller->drops(request)) return true;
    if (write.queued > overdue) return false;
    // A set or delete that fails removes its key. Any other has not run, and changes nothing.
    const KeyPlaces places(keeper_, key, {});
    if (overwrites) places.journal_all();
    queue.has_failed_overwrite = queue.has_failed_overwrite || (overwrites && queue.is_running);
    keeper_.worker().counters.add(stats::Proxy::expired_waits);
    write.caller->on_failure(request,
                             places.is_disputed() && !places.view().is_alone() ? Failure::disputed : Failure::busy);
    return true;
  });
}

void WriteQueues::expire_all() {
  for (const auto& [key, queue] : queues_) expire_waiting(key, *queue);
  is_expiry_due_ = !queues_.empty();
  if (is_expiry_due_) expiry_timer_->start(kExpiryInterval);
}

}  // namespace ketamux::pool
