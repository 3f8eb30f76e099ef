// The runs that break simpler rules for writing a key that has several places. Each is named after the rule.
#pragma once

#include "tests/simulation/races.h"

namespace ketamux::simulation {

void overwrite_before(World& world, Take take);
void overwrite_after(World& world, Take take);
void write_then_compare(World& world, Take take);
void two_tries(World& world, Take take);
void no_placeholder(World& world, Take take);
void touch_both(World& world, Take take);
void copy_back(World& world, Take take);
void primary_at_once(World& world, Take take);
void join_unheard(World& world, Take take);
void no_repair(World& world, Take take);
void flush_once(World& world, Take take);
void unlocked_copy(World& world, Take take);
void old_never_overwrite(World& world, Take take);

// And three that came from having no primary.
void counter_runs_out(World& world, Take take);
void tokens_of_two_servers_meet(World& world, Take take);
void primary_restarts_in_half_a_fleet(World& world, Take take);

}  // namespace ketamux::simulation
