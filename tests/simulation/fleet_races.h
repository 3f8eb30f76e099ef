// The races that only a fleet has. Others of races.cc are played with a fleet as well.
#pragma once

#include "tests/simulation/races.h"

namespace ketamux::simulation {

void one_member_ends_its_warm_up_first(World& world, Take take);
void one_member_ejects_first(World& world, Take take);
void member_is_cut_from_a_new_follower(World& world, Take take);
void member_dies_with_its_journal(World& world, Take take);
void adds_meet_at_two_places(World& world, Take take);
void add_meets_a_placeholder(World& world, Take take);
void two_writes_cross_at_the_end_of_a_warm_up(World& world, Take take);
void write_outlasts_a_warm_up(World& world, Take take);
void late_append_lifts_a_leftover(World& world, Take take);
void late_set_meets_a_return(World& world, Take take);
void late_write_outlives_its_member(World& world, Take take);
void source_is_added_as_its_warm_up_ends(World& world, Take take);
void member_leaves_during_a_drain(World& world, Take take);
void successor_joins_in_an_undrain(World& world, Take take);
void home_in_service_is_displaced(World& world, Take take);
void member_is_left_behind_unawares(World& world, Take take);
void member_returns_with_an_old_view(World& world, Take take);
void member_starts_with_other_routes(World& world, Take take);
void member_starts_with_the_next_route(World& world, Take take);

}  // namespace ketamux::simulation
