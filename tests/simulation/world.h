// Simulated time and chance, from one seed.
#pragma once

#include <queue>
#include <span>

#include "proxy/net/loop.h"
#include "tests/simulation/check.h"
#include "tests/simulation/coverage.h"

namespace ketamux::simulation {

using namespace std::chrono_literals;
using net::Duration;
using net::Time;
// One that captures at most two pointers needs no heap.
using Task = std::function<void()>;

// What to add to a simulated Time for the time since 1970.
constexpr Duration kCalendarOffset = 1'800'000'000s;
// A longer lifetime is given as a date.
constexpr int kLongestRelativeLifetime = 30 * 24 * 3600;

class Thread;

class World {
 public:
  // While it lives, it is the clock of std::time() too.
  World(uint64_t seed, bool traced, std::string traced_key = {});
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  template <typename... Arguments>
  void trace(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (traced_) print(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  // A trace can be limited to one key. Then it has no command or reply that is not about that key.
  [[nodiscard]] bool traces(std::string_view key) const {
    return traced_ && (traced_key_.empty() || key == traced_key_);
  }
  [[nodiscard]] bool is_traced() const { return traced_; }
  void count(Event event, size_t times = 1) { coverage_[static_cast<size_t>(event)] += times; }
  [[nodiscard]] const Coverage& coverage() const { return coverage_; }

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] static int64_t date_at(Time time) { return (time.time_since_epoch() + kCalendarOffset) / 1s; }
  [[nodiscard]] static double milliseconds_at(Time time) {
    return std::chrono::duration<double, std::milli>(time - kStart).count();
  }
  // Tasks for one time run in the order given, each in a turn of its `thread` if it has one.
  void at(Time time, Task task, Thread* thread = nullptr);
  void after(Duration delay, Task task) { at(now_ + delay, std::move(task)); }
  void run_for(Duration span);

  // Every fault tells when it will be over, so that a run need not idle for longer.
  Time disturb_until(Time end) {
    disturbed_until_ = std::max(disturbed_until_, end);
    return end;
  }
  [[nodiscard]] bool is_disturbed() const { return now_ <= disturbed_until_; }

  // As one_in(), for a whole run. It draws nothing, so that the other seeds keep their runs.
  [[nodiscard]] bool is_one_run_in(size_t chances) const { return seed_ % chances == 0; }
  size_t below(size_t bound) { return static_cast<size_t>(static_cast<__uint128_t>(draw()) * bound >> 64); }
  bool one_in(size_t chances) { return below(chances) == 0; }
  Duration up_to(Duration most) { return Duration(below(most.count() + 1)); }
  auto& one_of(auto& choices) { return choices[below(choices.size())]; }

 private:
  static constexpr Time kStart{1h};

  struct Due {
    Time time;
    uint32_t sequence;
    uint32_t slot;

    bool operator>(const Due& other) const {
      return time != other.time ? time > other.time : sequence > other.sequence;
    }
  };
  struct Slot {
    Task task;
    Thread* thread;
  };

  // SplitMix64.
  uint64_t draw() {
    uint64_t bits = random_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  void print(std::string_view line) const;

  uint64_t seed_;
  uint64_t random_;
  bool traced_;
  std::string traced_key_;
  Coverage coverage_{};
  Time now_ = kStart;
  Time disturbed_until_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> queue_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_slots_;
  uint32_t sequence_ = 0;
};

}  // namespace ketamux::simulation
