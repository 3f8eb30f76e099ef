// Reads a server's reply to `stats` or `stats settings`.
#pragma once

#include <cstring>
#include <string>

#include "proxy/protocol/reply.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// Tells one run of memcached from the next. In a container each has the same pid, so the start is needed too.
struct ServerProcess {
  explicit operator bool() const { return started != 0; }
  // False if either is unknown.
  [[nodiscard]] constexpr bool is_other_than(ServerProcess other) const {
    return started != 0 && other.started != 0 && *this != other;
  }
  bool operator==(const ServerProcess&) const = default;

  uint32_t pid = 0;
  uint32_t started = 0;  // by the server's own calendar; 0 if the process is unknown
};

class StatsReply {
 public:
  // It borrows the reply's bytes.
  explicit StatsReply(const Reply& reply) : report_(reply.bytes()) {}

  // Empty if the server does not give it.
  [[nodiscard]] std::string_view text(std::string_view name) const {
    const std::string start = "STAT " + std::string(name) + ' ';
    const void* const found = memmem(report_.data(), report_.size(), start.data(), start.size());
    if (found == nullptr) return {};
    const std::string_view rest(static_cast<const char*>(found) + start.size(), report_.end());
    return rest.substr(0, rest.find(kCrlf));
  }
  [[nodiscard]] std::optional<uint64_t> number(std::string_view name) const { return parse_digits(text(name)); }
  // memcached takes both times from one reading of its clock, so their difference never varies.
  [[nodiscard]] ServerProcess process() const {
    const auto time = number("time");
    const auto uptime = number("uptime");
    if (!time || !uptime) return {};
    return {static_cast<uint32_t>(number("pid").value_or(0)), static_cast<uint32_t>(*time - *uptime)};
  }

 private:
  std::string_view report_;
};

}  // namespace ketamux::protocol
