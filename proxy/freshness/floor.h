// When a server gains keys, it may still hold old values of them, its *leftovers*. A *floor* is the moment of that
// gain: for those keys, whatever the server held then counts as absent.
//
// There are two ways to tell that an item came later. memcached numbers every change from one rising counter, the CAS,
// so a floor holds a reading of that counter. Where that is not enough, the proxy also notes each key that it has
// written or found absent there since: see cleared_keys.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "proxy/protocol/stats_reply.h"

namespace ketamux::freshness {

// The work that a server's slab mover had done at one moment: see renumberings.h.
struct MoverTally {
  // Whether no item can have been renumbered between the two.
  [[nodiscard]] bool is_quiet_since(const MoverTally& earlier) const {
    return pid != 0 && pid == earlier.pid && rescues == earlier.rescues && bytes_read >= earlier.bytes_read &&
           !is_moving;
  }
  bool operator==(const MoverTally&) const = default;

  uint32_t pid = 0;  // 0 if it is not known
  bool is_moving = false;
  uint64_t rescues = 0;     // items renumbered, which is added to only when a move ends
  uint64_t bytes_read = 0;  // falls if the stats are reset
};

struct Floor {
  // The counter could not be read, or the server has none to rely on. No item is above it.
  static constexpr uint64_t kUnknown = std::numeric_limits<uint64_t>::max();

  // Stands in while some proxy still writes the keys elsewhere, or no floor has been laid since. It hides every item.
  static constexpr Floor contested() { return {.serial = UINT32_MAX, .cas = kUnknown}; }

  constexpr explicit operator bool() const { return serial != 0; }
  [[nodiscard]] constexpr bool is_contested() const { return serial == UINT32_MAX; }
  bool operator==(const Floor&) const = default;
  // Its leftovers are gone with the process that held them.
  [[nodiscard]] constexpr Floor at(protocol::ServerProcess present) const {
    return process.is_other_than(present) ? Floor() : *this;
  }

  uint32_t serial = 0;        // counts this process's floors and readings of one server; 0 for no floor
  bool notes_keys = false;    // the CAS alone is not enough, or was not at first
  bool may_renumber = false;  // the server can renumber a leftover: see renumberings.h
  uint64_t cas = 0;           // leftovers are at or below it
  MoverTally tally;           // from just before the counter was read
  // Whose counter it was. Unknown also for a server that can keep its items through a restart.
  protocol::ServerProcess process;
};

constexpr bool is_leftover(uint64_t cas, uint64_t floor_cas) { return cas <= floor_cas; }

// It hides what either does.
constexpr Floor both_of(const Floor& one, const Floor& other) {
  if (!other || one.is_contested()) return one;
  if (!one || other.is_contested()) return other;
  Floor both = one.cas >= other.cas ? one : other;
  both.serial = std::max(one.serial, other.serial);
  both.notes_keys = one.notes_keys || other.notes_keys;
  both.may_renumber = one.may_renumber || other.may_renumber;
  if (one.process != other.process) both.process = {};
  return both;
}

// What has been learnt of a server since its floors were laid.
struct FloorNews {
  [[nodiscard]] constexpr Floor applied_to(Floor floor) const {
    if (floor.serial <= emptied_after || floor.process.is_other_than(process)) return {};
    if (is_counter_lost && !floor.process) return {.serial = floor.serial, .notes_keys = true, .cas = Floor::kUnknown};
    if (reading.serial < floor.serial) return floor;
    if (floor.cas == Floor::kUnknown)
      return {floor.serial, true, reading.may_renumber, reading.cas, reading.tally, reading.process};
    // No later tally is quiet since that of another process.
    if (floor.tally.pid != reading.tally.pid) floor.tally = reading.tally;
    return floor;
  }
  bool operator==(const FloorNews&) const = default;

  uint32_t emptied_after = 0;       // the floors up to this serial have nothing left under them
  protocol::ServerProcess process;  // that was greeted last
  bool is_counter_lost = false;     // it has none, or has restarted and not been read since
  Floor reading;                    // the latest, which fills in earlier floors whose CAS is unknown
};

}  // namespace ketamux::freshness
