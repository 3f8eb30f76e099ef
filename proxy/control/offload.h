// Waits for work that runs away from the loop.
#pragma once

#include "proxy/base/alive.h"
#include "proxy/base/offloader.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

// Gives what `work` returns. That must own what it touches, since the task may be abandoned meanwhile.
template <typename Work, typename Result = std::invoke_result_t<Work>>
base::Task<Result> offload(Pools& pools, base::Offloader& offloader, const Work& work) {
  const auto result = std::make_shared<Result>();
  base::Signal has_ended(pools.loop());
  const base::Alive alive;
  offloader.run([result, work] { *result = work(); }, alive.guard([&has_ended] { has_ended.raise(); }));
  co_await has_ended.wait();
  co_return std::move(*result);
}

}  // namespace ketamux::control
