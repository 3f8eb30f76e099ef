// A number with its noun, for messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ketamux::conf {

// `many` is for a noun that does not just take an s.
inline std::string plural(uint64_t count, std::string_view one, std::string_view many = {}) {
  const std::string number = std::to_string(count) + ' ';
  if (count == 1) return number + std::string(one);
  return many.empty() ? number + std::string(one) + 's' : number + std::string(many);
}

}  // namespace ketamux::conf
