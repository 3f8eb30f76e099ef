// A placeholder is a short-lived item that gives a follower a CAS for a key that it lacks. The follower is then filled
// by that CAS, so any write in between, by any proxy, makes the fill fail. No client is shown one.
//
// It is known by its value, which holds a hash of its key so that no user's value is taken for one by chance.
#pragma once

#include <fmt/core.h>

#include <array>

#include "proxy/protocol/reply.h"
#include "ring/xxh3.h"

namespace ketamux::protocol {

constexpr int32_t kPlaceholderSeconds = 2;

// With its CRLF.
using PlaceholderBody = std::array<char, 35>;

// Kept out of the flattened reply path, where it is seldom needed.
[[gnu::noinline]] inline PlaceholderBody placeholder_body(std::string_view key) {
  PlaceholderBody body;
  // Not format_to(), which clang cannot link against Debian's fmt.
  fmt::format("ketamux:reserved:{:016x}\r\n", ring::xxh3(key)).copy(body.data(), body.size());
  return body;
}

inline bool is_placeholder(const Reply& reply, std::string_view key) {
  const std::string_view body = reply.body;
  constexpr size_t kSize = sizeof(PlaceholderBody);
  constexpr std::string_view kStart = "ketamux:";
  if (body.size() < kSize || !(body.starts_with(kStart) || body.substr(body.size() - kSize).starts_with(kStart)))
    return false;
  // Another proxy's append or prepend may have come upon it.
  const PlaceholderBody whole = placeholder_body(key);
  return body.starts_with(std::string_view(whole.data(), kSize - kCrlf.size())) ||
         body.ends_with(std::string_view(whole.data(), kSize));
}

}  // namespace ketamux::protocol
