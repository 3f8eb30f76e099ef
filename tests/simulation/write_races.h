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
void join_without_bridge(World& world, Take take);
void no_repair(World& world, Take take);
void flush_once(World& world, Take take);
void unlocked_copy(World& world, Take take);
void old_never_overwrite(World& world, Take take);

// And three that came from having no primary.
void counter_runs_out(World& world, Take take);
void tokens_of_two_servers_meet(World& world, Take take);
void server_under_a_floor_restarts(World& world, Take take);
void late_delete_meets_a_lock(World& world, Take take);
void token_reads_take_two_lanes(World& world, Take take);
void key_leaves_before_its_repair(World& world, Take take);
void placeholder_outlives_its_process(World& world, Take take);
void delete_meets_a_doubt(World& world, Take take);
void slab_moves_under_a_floor(World& world, Take take);
void first_place_is_full(World& world, Take take);
void claim_lands_at_a_new_primary(World& world, Take take);
void late_add_lands_in_a_flush(World& world, Take take);
void primary_restarts_in_half_a_fleet(World& world, Take take);
void placeholder_has_no_cas(World& world, Take take);
void read_meets_the_bridge_of_a_return(World& world, Take take);

}  // namespace ketamux::simulation
