// Both ends of `ketamux reload PID`. Unlike a signal, it tells whether the reload was refused, and why.
//
// To connect is to ask. The answer is one message: a "+", or a "-" and the cause.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "proxy/app/process/reloader.h"
#include "proxy/net/acceptor.h"

namespace ketamux::process {

// The containers of one pod share these names, and each has a process 1.
inline net::Endpoint reload_point(pid_t process) {
  struct stat numbering {};
  stat("/proc/self/ns/pid", &numbering);
  return local_point(fmt::format("ketamux reload {} {}", numbering.st_ino, process));
}

// It is open while the result lives. Null if it cannot be opened.
inline std::unique_ptr<net::Acceptor> open_reload_port(net::EventLoop& loop, Reloader& reloader) {
  const SocketPtr socket = listen_at(reload_point(getpid()));
  if (!socket) {
    log::warn("`ketamux reload` cannot reach this process: another holds the socket for that");
    return nullptr;
  }
  return std::make_unique<net::Acceptor>(loop, socket, [&reloader](net::Descriptor accepted) {
    const bool is_trusted = is_trusted_peer(accepted.get());
    const auto peer = peer_of(accepted.get());
    const std::string who = fmt::format("`ketamux reload` (process {}, user {})", peer.pid, peer.uid);
    const auto answer = [asker = std::make_shared<net::Descriptor>(std::move(accepted))](const std::string& error) {
      const std::string message = (error.empty() ? '+' : '-') + error;
      send(asker->get(), message.data(), message.size(), MSG_NOSIGNAL);
    };
    is_trusted ? reloader.reload_for(who, answer) : answer("only the proxy's own user or root may ask for that");
  });
}

// Returns when the file is in effect. Throws std::runtime_error with the cause if it is not.
inline void ask_to_reload(pid_t process) {
  constexpr timeval kPatience{60, 0};
  const net::Descriptor fd = make_local_socket();
  fcntl(fd.get(), F_SETFL, 0);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(fd.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
  const net::Endpoint point = reload_point(process);
  if (connect(fd.get(), point.address(), point.size()) != 0 || peer_of(fd.get()).pid != process)
    throw std::runtime_error(fmt::format("process {} is not a ketamux that takes this command", process));
  std::string message(size_t{16} << 10, '\0');
  message.resize(std::max<ssize_t>(recv(fd.get(), message.data(), message.size(), 0), 0));
  if (message.empty()) throw std::runtime_error(fmt::format("process {} has not said how the reload went", process));
  if (message != "+") throw std::runtime_error("reload refused, and nothing changed: " + message.substr(1));
}

}  // namespace ketamux::process
