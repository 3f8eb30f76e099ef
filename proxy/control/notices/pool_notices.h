// All that the control thread keeps of one pool's notices. The pool's monitors own it.
#pragma once

#include "proxy/control/notices/standing.h"

namespace ketamux::control {

struct PoolNotices {
  PoolNotices(MonitorContext& context, const Self& self, const conf::Pool& settings, bool is_in_fleet)
      : keeper(context, self, settings, is_in_fleet) {}

  NoticeKeeper keeper;
  StandingMaker maker;
  StandingMaker::Routes routes;
  std::shared_ptr<const pool::PoolView> view_of;  // as it was planned
  std::shared_ptr<const pool::PoolView> view;     // the same, with its standing
  bool is_published = false;                      // and not yet adopted
};

}  // namespace ketamux::control
