#include "proxy/protocol/placeholder.h"

#include <fmt/core.h>

#include "ring/xxh3.h"

namespace ketamux::protocol {

// Kept out of the flattened reply path, where it is seldom needed.
[[gnu::noinline]] PlaceholderBody placeholder_body(std::string_view key) {
  PlaceholderBody body;
  // Not format_to(), which clang cannot link against Debian's fmt.
  fmt::format("ketamux:reserved:{:016x}\r\n", ring::xxh3(key)).copy(body.data(), body.size());
  return body;
}

}  // namespace ketamux::protocol
