// Stops connections of the servers at chosen moments, so that a script can let something else overtake them.
#pragma once

#include <algorithm>
#include <deque>

#include "tests/simulation/network.h"
#include "tests/simulation/words.h"

namespace ketamux::simulation {

// Each command has two: before it runs, and before it is answered.
struct Moment {
  [[nodiscard]] bool has_word(std::string_view word) const { return std::ranges::count(command, word) != 0; }

  size_t server;
  const Path& own_path;  // tells which machine sent it
  Words command;
};

// It stops one connection, once.
class Hold {
 public:
  using Test = std::function<bool(const Moment& moment)>;

  explicit Hold(Test test) : test_(std::move(test)) {}

  // For the servers. If it stops them, `resume` is called at the release.
  bool stops(const Moment& moment, const Task& resume) {
    if (!test_ || !test_(moment)) return false;
    disarm();
    resume_ = resume;
    return true;
  }
  [[nodiscard]] bool is_holding() const { return resume_ != nullptr; }
  void disarm() { test_ = nullptr; }
  void release() {
    disarm();
    if (resume_) std::exchange(resume_, nullptr)();
  }

 private:
  Test test_;
  Task resume_;
};

using Holds = std::deque<Hold>;

}  // namespace ketamux::simulation
