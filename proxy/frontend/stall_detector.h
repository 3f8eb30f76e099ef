// Finds a client that holds memory which others need, and gets nowhere with it.
#pragma once

#include "proxy/frontend/context.h"

namespace ketamux::frontend {

class StallDetector {
 public:
  // What holds the client up. A backend is not among them: the timeout sees to that.
  enum class Wait : uint8_t { nothing, peer, memory };

  // `on_tick` should try again, and then ask is_stalled().
  StallDetector(Context& context, std::function<void()> on_tick);

  // False when it has nothing left to do. `bytes_moved` counts all that the client has read and written.
  bool update(Wait wait, uint64_t bytes_moved);
  bool is_stalled(uint64_t bytes_moved, size_t bytes_held);
  [[nodiscard]] bool waits_for_memory() const { return wait_ == Wait::memory; }

 private:
  void note_progress(uint64_t bytes_moved);

  Context& context_;
  std::unique_ptr<net::Timer> timer_;
  std::optional<net::Time> due_;
  Wait wait_ = Wait::nothing;
  net::Time since_;
  uint64_t bytes_moved_ = 0;
  size_t shortages_;
  size_t releases_;
  net::Time last_release_;  // of memory, by anyone
};

}  // namespace ketamux::frontend
