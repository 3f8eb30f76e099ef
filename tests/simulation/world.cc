#include "tests/simulation/world.h"

#include <ctime>

#include "tests/simulation/heap.h"
#include "tests/simulation/thread.h"

namespace ketamux::simulation {
namespace {

const World* present_world = nullptr;

}  // namespace

World::World(uint64_t seed, bool traced, std::string traced_key)
    : seed_(seed), random_(seed), traced_(traced), traced_key_(std::move(traced_key)) {
  random_ = draw();
  present_world = this;
}

World::~World() { present_world = nullptr; }

void World::at(Time time, Task task, Thread* thread) {
  const HeapCharge charge(false);
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot].task.swap(task);
  slots_[slot].thread = thread;
  queue_.push({std::max(time, now_), sequence_++, slot});
}

void World::run_for(Duration span) {
  const Time end = now_ + std::max(span, Duration());
  while (!queue_.empty() && queue_.top().time <= end) {
    const Due due = queue_.top();
    queue_.pop();
    Slot next{nullptr, slots_[due.slot].thread};
    next.task.swap(slots_[due.slot].task);
    free_slots_.push_back(due.slot);
    now_ = due.time;
    next.thread != nullptr ? next.thread->take_turn(next.task) : next.task();
  }
  now_ = end;
}

void World::print(std::string_view line) const { fmt::print(stderr, "{:10.3f} ms  {}\n", milliseconds_at(now_), line); }

}  // namespace ketamux::simulation

extern "C" std::time_t time(std::time_t* timer) noexcept {
  using namespace ketamux::simulation;
  const std::time_t date = World::date_at(present_world != nullptr ? present_world->now() : Time());
  if (timer != nullptr) *timer = date;
  return date;
}
