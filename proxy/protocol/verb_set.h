// Some of the commands.
#pragma once

#include "proxy/protocol/command.h"

namespace ketamux::protocol {

constexpr bool is_meta(Verb verb) { return has_meta_flags(verb) || verb == Verb::me; }

class VerbSet {
 public:
  [[nodiscard]] constexpr bool has(Verb verb) const { return (bits_ >> static_cast<unsigned>(verb) & 1) != 0; }
  constexpr void add(Verb verb) { bits_ |= uint32_t{1} << static_cast<unsigned>(verb); }
  bool operator==(const VerbSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

}  // namespace ketamux::protocol
