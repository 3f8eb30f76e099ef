#include "proxy/pool/write_queues.h"

#include "proxy/pool/key_lock.h"
#include "proxy/pool/write_batch.h"

namespace ketamux::pool {
namespace {

using protocol::Effect;

// Other workers wait for the key meanwhile.
constexpr size_t kLargestBatch = 256;

Caller& caller_of(Request& request) { return static_cast<Caller&>(*request.requester); }

// A client that has left may still count on a set, a delete or a noreply to run.
bool is_dropped(Request* request) {
  return request->effect == Effect::builds_on && request->quiet == protocol::Quiet::no &&
         caller_of(*request).drops(*request);
}

}  // namespace

void WriteQueues::add(Request& request) {
  request.config_number = keeper_.current()->config_number;
  const auto queue = queues_.find(request.key());
  if (queue == queues_.end()) return tasks_.start(serve(request));
  keeper_.worker().counters.add(stats::Proxy::key_waits);
  queue->second->push(request);
}

base::Task<> WriteQueues::serve(Request& first) {
  std::array<char, protocol::kMaxKeyBytes> key_bytes;
  const std::string_view key(key_bytes.data(), first.key().copy(key_bytes.data(), key_bytes.size()));
  backend::Queue waiting;
  waiting.push(first);
  queues_.emplace(key, &waiting);

  Batch batch(memory());
  std::optional<uint64_t> at_first_place_in;  // the view under which the last batch left the item there
  while (!batch.empty() || !waiting.empty()) {
    KeyLock lock(keeper_, key);
    const bool has_lock = co_await lock.take();
    const Request& oldest = batch.empty() ? *waiting.front() : *batch.front();
    if (!keeper_.is_routed_by(oldest.config_number)) break;
    top_up(batch, waiting);
    if (!has_lock) expire(key, batch);
    if (has_lock && !batch.empty()) {
      const uint64_t view = keeper_.current()->number;
      WriteBatch writes(keeper_, key, batch, at_first_place_in == view);
      const bool has_run = co_await writes.run();
      at_first_place_in = writes.is_at_first_place() ? std::optional(view) : std::nullopt;
      if (!has_run) continue;
    }
    batch.clear();
  }

  // If any are left, the key may belong to another pool now.
  queues_.erase(key);
  for (Request* const request : batch) caller_of(*request).on_moved(*request);
  while (!waiting.empty()) {
    Request& request = waiting.pop();
    caller_of(request).on_moved(request);
  }
}

void WriteQueues::top_up(Batch& batch, backend::Queue& waiting) {
  while (!waiting.empty() && batch.size() < kLargestBatch &&
         (batch.empty() || waiting.front()->effect == batch.front()->effect)) {
    batch.push_back(&waiting.pop());
  }
  std::erase_if(batch, is_dropped);
}

// A set or delete that fails removes its key. Any other has not run, and changes nothing.
void WriteQueues::expire(std::string_view key, const Batch& batch) {
  if (!batch.empty() && batch.front()->effect == Effect::overwrites) KeyPlaces(keeper_, key, {}).journal_all();
  keeper_.worker().counters.add(stats::Proxy::expired_waits, batch.size());
  for (Request* const request : batch) request->requester->on_failure(*request, Failure::busy);
}

}  // namespace ketamux::pool
