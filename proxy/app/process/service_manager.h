// What the process tells systemd, and the sockets that it gets from it. With no systemd, none of this does anything.
#pragma once

#include <set>

#include "proxy/app/process/sockets.h"

namespace ketamux::process {

class ServiceManager {
 public:
  // Of those that a socket unit or the descriptor store has passed, the ones that the config listens on.
  Sockets take_passed_sockets(const conf::Config& config);
  // In place of those before. systemd holds them open through a restart, so that no connection is refused.
  void store(const Sockets& sockets);

  static void report_ready();
  static void report_stopping();

 private:
  std::set<std::string> activated_;  // addresses
  std::set<std::string> stored_;     // names in the store
};

}  // namespace ketamux::process
