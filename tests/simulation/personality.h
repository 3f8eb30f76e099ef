// Which memcached a model server is, and how it was started.
#pragma once

#include "tests/simulation/hazards.h"
#include "tests/simulation/world.h"

namespace ketamux::simulation {

struct Personality {
  // `ms` takes `S<size>`, success is `OK`, and there are no base64 keys.
  [[nodiscard]] bool has_first_meta_dialect() const { return release < 10; }
  [[nodiscard]] bool md_compares_with_zero() const { return release < 13; }
  // `EN` comes without flags, and some other codes are followed by two spaces.
  [[nodiscard]] bool has_old_meta_replies() const { return release < 18; }
  // An unfinished line that is longer, other than a get or gets, closes the connection.
  [[nodiscard]] size_t longest_line() const { return release < 14 ? 1024 : 2048; }
  // Whether an item that the slab mover or extstore puts in a new place gets a new CAS.
  [[nodiscard]] bool renumbers() const { return release < 24; }
  [[nodiscard]] bool renumbers_at_any_time() const { return has_extstore && renumbers(); }

  int release = 45;  // of 1.6
  bool moves_slabs = false;
  bool has_extstore = false;
  bool has_cas = true;       // not with -C
  bool evicts = true;        // not with -M
  bool allows_flush = true;  // not with -F
  bool lists_keys = true;    // not with -X
  bool is_proxy = false;     // memcached's own, in front of two servers
};

// A server that differs from others only in its dialect.
Personality random_release(World& world, Hazards hazards);
Personality random_personality(World& world, Hazards hazards);
// One on which no floor can be read or trusted, if the hazards allow any such.
Personality random_stand_in(World& world, Hazards hazards);

}  // namespace ketamux::simulation
