// A bound, listening socket.
#pragma once

#include <cstdint>
#include <string>

#include "proxy/net/descriptor.h"
#include "proxy/net/endpoint.h"

namespace ketamux::net {

class ListeningSocket {
 public:
  // `host` is a name, a number or a path. Throws std::runtime_error with the reason.
  ListeningSocket(const std::string& host, uint16_t port);
  // Takes on one that another process has bound.
  explicit ListeningSocket(Descriptor bound) : fd_(std::move(bound)) {}
  ~ListeningSocket();
  ListeningSocket(const ListeningSocket&) = delete;
  ListeningSocket& operator=(const ListeningSocket&) = delete;

  // Throws as the first constructor would for any port, without listening.
  static void check_host(const std::string& host);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::string address() const { return own_endpoint().text(); }
  // Whether it is what the first constructor would make. Throws as that does.
  [[nodiscard]] bool listens_at(const std::string& host, uint16_t port) const;
  // Gives it the options that this program gives its own.
  void tune() const;
  // The destructor removes the file of a Unix socket. Any other address means that there is none to remove.
  void own_file(const std::string& address) { file_ = address.starts_with('/') ? address : ""; }

 private:
  [[nodiscard]] Endpoint own_endpoint() const;

  Descriptor fd_;
  std::string file_;
};

}  // namespace ketamux::net
