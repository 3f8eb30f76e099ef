// One run in which the config, the servers, the traffic and the faults are all drawn from the world's seed.
#pragma once

#include "tests/simulation/hazards.h"
#include "tests/simulation/world.h"

namespace ketamux::simulation {

void run_at_random(World& world, Hazards hazards);
// The same with two to five members of a fleet: fleet_run.cc.
void run_fleet_at_random(World& world, Hazards hazards);
// The same, of proxies that are in no fleet.
void run_peers_at_random(World& world, Hazards hazards);

}  // namespace ketamux::simulation
