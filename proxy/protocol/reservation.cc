#include "proxy/protocol/reservation.h"

#include <fmt/core.h>

#include "ring/xxh3.h"

namespace ketamux::protocol {

// Kept out of the flattened reply path, where it is seldom needed.
[[gnu::noinline]] ReservationBody reservation_body(std::string_view key) {
  ReservationBody body;
  fmt::format_to(body.data(), "ketamux:reserved:{:016x}\r\n", ring::xxh3(key));
  return body;
}

}  // namespace ketamux::protocol
