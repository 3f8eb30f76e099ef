// memcached numbers every change from one rising counter, the CAS. A floor is a reading of that counter: whatever the
// backend held at that moment has a CAS at or below it, and whatever came later has a higher one.
#pragma once

#include <cstdint>
#include <limits>

namespace ketamux::freshness {

using Floor = uint64_t;

constexpr Floor kNoFloor = 0;
// The counter could not be read, or CAS is turned off. Nothing is above it.
constexpr Floor kUnknownFloor = std::numeric_limits<Floor>::max();

// From the CAS of an item that was stored for the purpose.
constexpr Floor floor_below(uint64_t marker_cas) { return marker_cas == 0 ? kUnknownFloor : marker_cas - 1; }

// An older floor in the light of a later reading. A counter that went down has started again, in an empty server.
constexpr Floor revised(Floor older, Floor reading) {
  if (older == kUnknownFloor) return reading;
  return reading < older ? kNoFloor : older;
}

}  // namespace ketamux::freshness
