#include "tests/simulation/traffic.h"

namespace ketamux::simulation {

Traffic::Traffic(Stage& stage, Keys keys, size_t most_padding)
    : stage_(stage), keys_(std::move(keys)), most_padding_(most_padding) {}

void Traffic::start(Time end) {
  end_ = end;
  for (size_t i = 1 + stage_.machines.size() + world_.below(4); i-- > 0;) {
    seats_.push_back(stage_.add_client());
    keep_busy(seats_.size() - 1);
  }
  keep_contesting_locks();
  keep_counting(stage_.ledger.add_key("counter"));
}

void Traffic::keep_busy(size_t seat) {
  if (world_.now() >= end_) return seats_[seat]->set_reading(true);
  if (world_.one_in(200)) seats_[seat]->leave();
  ModelClient* const next = seats_[seat]->is_open() ? nullptr : stage_.add_client();
  if (next != nullptr) seats_[seat] = next;
  ModelClient& client = *seats_[seat];
  client.set_reading(!world_.one_in(8));
  if (client.is_open() && client.awaited() < 30) {
    for (size_t i = world_.one_in(3) ? world_.below(12) + 1 : 1; i-- > 0;) client.act(keys_, most_padding_);
    if (flushes_ && world_.one_in(100)) client.flush_all();
    client.end_batch();
  }
  world_.after(world_.up_to(world_.one_in(2) ? 2ms : 60ms), [this, seat] { keep_busy(seat); });
}

void Traffic::keep_contesting_locks() {
  if (world_.now() >= end_) return;
  Key& lock = stage_.ledger.add_key("lock" + std::to_string(locks_++));
  world_.count(stage_.ledger.allows_losses() ? Event::lock_contests : Event::strict_lock_contests);
  const bool releases = world_.one_in(2);
  for (int contestant = 0; contestant < 3; ++contestant) {
    ModelClient& client = *world_.one_of(seats_);
    if (!client.is_open()) continue;
    client.store(Verb::add, lock);
    if (releases) client.command(Verb::del, lock);
    client.store(Verb::add, lock);
    client.end_batch();
  }
  world_.after(world_.up_to(300ms), [this] { keep_contesting_locks(); });
}

// As a rate limiter does, it makes the counter anew whenever that has run out.
void Traffic::keep_counting(Key& counter) {
  if (world_.now() >= end_) return;
  if (ModelClient& client = *world_.one_of(seats_); client.is_open()) {
    client.store(Verb::add, counter, {.lifetime = 2});
    client.command(Verb::incr, counter);
    client.end_batch();
  }
  world_.after(world_.up_to(200ms), [this, &counter] { keep_counting(counter); });
}

void Traffic::burst() {
  constexpr size_t kClients = 24;
  constexpr size_t kRequests = 150;
  world_.count(Event::bursts);
  enum class Kind : uint8_t { silent_sets, wide_gets, large_sets };
  const auto kind = static_cast<Kind>(world_.below(3));
  // After large values the heap is mostly pieces that are kept for reuse, which the limit leaves out.
  if (kind != Kind::large_sets) stage_.watch_heap();
  const Keys keys = stage_.add_keys("burst", kRequests);
  const size_t large = stage_.config().limits.memory / 8;
  for (size_t i = 0; i < kClients; ++i) {
    ModelClient& client = *stage_.add_client();
    for (size_t j = 0; kind == Kind::silent_sets && j < kRequests; ++j)
      client.store(Verb::set, *world_.one_of(keys), {.silent = true});
    if (kind == Kind::wide_gets) client.retrieve(Verb::get, keys);
    for (size_t j = 0; kind == Kind::large_sets && j < 2; ++j)
      client.store(Verb::set, *world_.one_of(keys), {.padding = large});
    client.end_batch();
  }
}

}  // namespace ketamux::simulation
