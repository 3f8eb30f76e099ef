// Reads a server's reply to `stats` or `stats settings`.
#pragma once

#include <cstring>
#include <string>

#include "proxy/protocol/reply.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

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

 private:
  std::string_view report_;
};

}  // namespace ketamux::protocol
