// Simulated time and chance, from one seed.
#pragma once

#include <fmt/core.h>

#include <map>
#include <random>
#include <stdexcept>

#include "proxy/net/loop.h"

namespace ketamux::simulation {

using namespace std::chrono_literals;
using net::Duration;
using net::Time;
using Task = std::function<void()>;

inline void require(bool condition, std::string_view what) {
  if (!condition) throw std::logic_error(std::string(what));
}

class World {
 public:
  World(uint64_t seed, bool traced) : random_(seed), traced_(traced) {}

  template <typename... Arguments>
  void trace(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (!traced_) return;
    const std::chrono::duration<double, std::milli> time = now_ - kStart;
    fmt::print(stderr, "{:10.3f} ms  {}\n", time.count(), fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  [[nodiscard]] Time now() const { return now_; }
  void at(Time time, Task task) { tasks_.emplace(std::max(time, now_), std::move(task)); }
  void after(Duration delay, Task task) { at(now_ + delay, std::move(task)); }
  void run_for(Duration span) {
    const Time end = now_ + span;
    while (!tasks_.empty() && tasks_.begin()->first <= end) {
      const auto next = tasks_.extract(tasks_.begin());
      now_ = next.key();
      next.mapped()();
    }
    now_ = end;
  }

  size_t below(size_t bound) { return random_() % bound; }
  bool one_in(size_t chances) { return below(chances) == 0; }
  Duration up_to(Duration most) { return Duration(below(most.count() + 1)); }

 private:
  static constexpr Time kStart{1h};

  std::mt19937_64 random_;
  bool traced_;
  Time now_ = kStart;
  std::multimap<Time, Task> tasks_;
};

}  // namespace ketamux::simulation
