// Gives a successor this process's state, and then all that is added to its journals. While it exists the view stands
// still, so that the two processes route alike.
#pragma once

#include "proxy/app/process/takeover_line.h"
#include "proxy/control/standalone.h"

namespace ketamux::process {

class StateFeed {
 public:
  StateFeed(control::Pools& pools, control::Standalone& view_source, TakeoverLine& successor);
  ~StateFeed();
  StateFeed(const StateFeed&) = delete;
  StateFeed& operator=(const StateFeed&) = delete;

  // It does so by itself, in a turn of the loop that comes before the client which caused an addition is passed on.
  void send_additions();

 private:
  void send_state();

  control::Pools& pools_;
  control::Standalone& view_source_;
  TakeoverLine& successor_;
  base::Alive alive_;
  std::mutex mutex_;
  control::Journals additions_;  // workers add to it
};

}  // namespace ketamux::process
