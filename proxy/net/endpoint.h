// A resolved socket address.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>

namespace ketamux::net {

class Endpoint {
 public:
  Endpoint(const sockaddr* address, socklen_t size);
  // For a numeric host or a path, which need no resolver.
  static std::optional<Endpoint> literal(const std::string& host, uint16_t port);

  // The opposite of text().
  static std::optional<Endpoint> parse(const std::string& text);

  [[nodiscard]] const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }
  [[nodiscard]] int family() const { return storage_.ss_family; }
  // Not for a path.
  [[nodiscard]] std::pair<std::string, uint16_t> host_and_port() const;
  [[nodiscard]] std::string text() const;
  bool operator==(const Endpoint& other) const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_;
};

}  // namespace ketamux::net
