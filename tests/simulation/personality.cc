#include "tests/simulation/personality.h"

namespace ketamux::simulation {

Personality random_release(World& world, Hazards hazards) {
  constexpr std::array kOld{9, 12, 14};
  constexpr std::array kModern{18, 24, 45};
  return {.release = world.one_of(hazards.has(Hazard::old_dialects) && world.one_in(3) ? kOld : kModern)};
}

Personality random_personality(World& world, Hazards hazards) {
  if (hazards.has(Hazard::proxies) && world.one_in(10)) return {.is_proxy = true};
  Personality personality = random_release(world, hazards);
  if (hazards.has(Hazard::renumbering) || !personality.renumbers()) {
    personality.moves_slabs = true;
    personality.has_extstore = world.one_in(6);
  }
  personality.has_cas = !hazards.has(Hazard::no_cas) || !world.one_in(10);
  personality.lists_keys = !world.one_in(10);
  personality.evicts = !hazards.has(Hazard::no_room) || !world.one_in(5);
  return personality;
}

Personality random_stand_in(World& world, Hazards hazards) {
  Personality personality = random_release(world, hazards);
  const size_t kind = world.below(5);
  if (kind == 0 && hazards.has(Hazard::proxies)) return {.is_proxy = true};
  if (kind == 1 && hazards.has(Hazard::no_cas)) personality.has_cas = false;
  if (kind == 2 && hazards.has(Hazard::no_room)) personality.evicts = false;
  if (kind >= 3 && hazards.has(Hazard::renumbering)) {
    personality.release = std::min(personality.release, 18);
    personality.moves_slabs = true;
    personality.has_extstore = kind == 4;
  }
  return personality;
}

}  // namespace ketamux::simulation
