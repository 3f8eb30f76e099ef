// A network address as the user wrote it, not yet resolved.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ketamux::conf {

constexpr uint16_t kMemcachedPort = 11211;
constexpr uint16_t kAdminPort = 11280;

struct Address {
  std::string host;  // a name or number without brackets, or the path of a Unix socket
  uint16_t port = 0;

  [[nodiscard]] bool is_path() const { return host.starts_with('/'); }
  // That of a backend which stands in for those that are yet to be discovered. Its host is only for people.
  [[nodiscard]] bool leads_nowhere() const { return port == 0 && !is_path(); }
  [[nodiscard]] bool is_numeric() const;
  // Whether only this machine can reach it.
  [[nodiscard]] bool is_local() const;
  [[nodiscard]] std::string text() const;
  // The same text, whatever the letter case of a host's name.
  [[nodiscard]] std::string canonical() const;
  bool operator==(const Address&) const = default;
};

// Reads host, host:port, [v6], [v6]:port or /path. Throws std::invalid_argument.
Address parse_address(std::string_view text, uint16_t default_port);

// Whether connecting to `target` reaches `listener`, as far as one can tell without a resolver.
bool reaches(const Address& target, const Address& listener);

}  // namespace ketamux::conf
