// Both ends of `ketamux reload PID`. Unlike a signal, it tells whether the reload was refused, and why.
//
// To connect is to ask. The answer is one message: a "+", or a "-" and the cause.
#pragma once

#include "proxy/app/process/reloader.h"
#include "proxy/net/acceptor.h"

namespace ketamux::process {

class ReloadPort {
 public:
  ReloadPort(net::EventLoop& loop, Reloader& reloader);

 private:
  std::optional<net::Acceptor> acceptor_;
};

// Returns when the file is in effect. Throws std::runtime_error with the cause if it is not.
void ask_to_reload(pid_t process);

}  // namespace ketamux::process
