// Runs slow work away from a loop, such as building a ring or a page of metrics.
#pragma once

#include <functional>

namespace ketamux::base {

class Offloader {
 public:
  virtual ~Offloader() = default;

  // `work` runs elsewhere, after the work given before it, and may touch only what it owns or what is immutable. `then`
  // runs on the caller's loop afterwards, unless the offloader is destroyed first.
  virtual void run(std::function<void()> work, std::function<void()> then) = 0;
};

}  // namespace ketamux::base
