// Waits for work that runs away from the loop.
#pragma once

#include "proxy/base/alive.h"
#include "proxy/base/offloader.h"
#include "proxy/control/health/monitor.h"

namespace ketamux::control {

// `work` must own what it touches, since the task may be abandoned meanwhile.
inline base::Task<> offload(MonitorContext& context, base::Offloader& offloader, const std::function<void()>& work) {
  base::Signal has_ended(context.thread.loop);
  const base::Alive alive;
  offloader.run(work, alive.guard([&has_ended] { has_ended.raise(); }));
  co_await has_ended.wait();
}

}  // namespace ketamux::control
