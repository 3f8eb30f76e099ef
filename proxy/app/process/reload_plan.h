// The first half of a reload: all that can fail or wait, on the disk or on DNS. It changes nothing that is in use.
#pragma once

#include "conf/load.h"
#include "proxy/app/admin/guard.h"
#include "proxy/app/process/sockets.h"

namespace ketamux::process {

struct ReloadPlan {
  std::shared_ptr<const conf::Config> config;
  admin::Guard guard;
  Sockets sockets;
};

// For any thread. `open` is weak so that a slow file keeps no port open after a stop. Throws std::runtime_error.
ReloadPlan plan_reload(const conf::File& file, conf::Stamps& stamps, const conf::Config& running,
                       const std::weak_ptr<const Sockets>& open);

}  // namespace ketamux::process
