// Those who have a say in the views and must adopt them: the workers of one process, or the members of a fleet.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

class Consensus {
 public:
  // Ends when all have adopted the last view.
  virtual base::Task<> wait_until_adopted() = 0;
  // Whether judge() has changed its mind since the last call. If so, it has also raised the monitors' news.
  virtual bool take_news() = 0;
  // May overrule what this process's monitor has found.
  virtual void judge(const std::string& pool, const Monitor& monitor, ServerReport& report) = 0;
  // The endpoints to which a server's name leads now, or none if it has not moved.
  virtual std::vector<net::Endpoint> where_moved(const Monitor& monitor) = 0;
  // Ends when all have adopted this view.
  virtual base::Task<> enact(pool::View view) = 0;

 protected:
  ~Consensus() = default;
};

}  // namespace ketamux::control
