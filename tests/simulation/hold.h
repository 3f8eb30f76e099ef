// Stops one connection of one server at a chosen moment, so that a script can let something else overtake it.
#pragma once

#include <algorithm>

#include "tests/simulation/words.h"
#include "tests/simulation/world.h"

namespace ketamux::simulation {

class Hold {
 public:
  // A command that has `word` in its line, at any server, has two moments: before it runs, and before it is answered.
  // This lets `moments` of them pass, and stops at the next.
  void arm(std::string word, size_t moments) {
    word_ = std::move(word);
    moments_left_ = moments;
  }
  // For the servers. If it stops them, `resume` is called at the release.
  bool stops(Words command, const Task& resume) {
    if (word_.empty() || std::ranges::count(command, word_) == 0 || moments_left_-- != 0) return false;
    word_.clear();
    resume_ = resume;
    return true;
  }
  void disarm() { word_.clear(); }
  void release() {
    if (resume_) std::exchange(resume_, nullptr)();
  }

 private:
  std::string word_;
  size_t moments_left_ = 0;
  Task resume_;
};

}  // namespace ketamux::simulation
