// A bound, listening socket.
#pragma once

#include <cstdint>
#include <string>

#include "proxy/net/descriptor.h"

namespace ketamux::net {

class ListeningSocket {
 public:
  // `host` is a name, a number or a path. Throws std::runtime_error with the reason.
  ListeningSocket(const std::string& host, uint16_t port);
  ~ListeningSocket();
  ListeningSocket(const ListeningSocket&) = delete;
  ListeningSocket& operator=(const ListeningSocket&) = delete;

  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  Descriptor fd_;
  std::string file_;
};

}  // namespace ketamux::net
