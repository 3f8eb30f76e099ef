// What a reader of stored state needs to know without seeing its form: see envelope.h.
#pragma once

#include <stdexcept>

namespace ketamux::state {

// The one that this release writes, and the newest that it reads.
constexpr unsigned kFormat = 2;

// Its text says why, as a clause such as "it is damaged".
class Unreadable : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace ketamux::state
