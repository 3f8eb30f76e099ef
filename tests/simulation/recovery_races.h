// Races with what a fault leaves behind: late commands, placeholders, floors and journals. races.cc lists them.
#pragma once

#include "tests/simulation/races.h"

namespace ketamux::simulation {

void server_under_a_floor_restarts(World& world, Take take);
void late_delete_meets_a_lock(World& world, Take take);
void token_reads_take_two_lanes(World& world, Take take);
void key_leaves_before_its_repair(World& world, Take take);
void copier_meets_a_silent_follower(World& world, Take take);
void delete_meets_a_doubt(World& world, Take take);
void slab_moves_under_a_floor(World& world, Take take);
void stand_in_restarts_between_two_writes(World& world, Take take);
void first_place_is_full(World& world, Take take);
void claim_lands_at_a_new_primary(World& world, Take take);
void claim_lands_before_a_delete(World& world, Take take);
void primary_restarts_before_its_follower_has_a_floor(World& world, Take take);
void rings_are_folded_in_an_outage(World& world, Take take);
void warm_ups_end_over_a_full_past(World& world, Take take);
void late_add_lands_in_a_flush(World& world, Take take);
void flush_outlasts_its_client(World& world, Take take);
void placeholder_has_no_cas(World& world, Take take);
void placeholder_outlives_its_process(World& world, Take take);
void delete_meets_a_crashed_claim(World& world, Take take);
void lock_meets_a_follower_with_no_floor(World& world, Take take);
void late_set_lands_within_a_delete(World& world, Take take);
void token_read_is_fetched_again(World& world, Take take);
void late_set_follows_a_crash(World& world, Take take);
void takeover_meets_a_claimed_ring(World& world, Take take);
void touched_item_goes_before_its_refetch(World& world, Take take);
void read_meets_a_return(World& world, Take take);
void primary_restarts_while_a_ring_is_posted(World& world, Take take);
void primary_restarts_while_a_floor_is_slow(World& world, Take take);
void stand_in_is_down_when_the_home_is_drained(World& world, Take take);
void delete_meets_a_repair_cut_short(World& world, Take take);
void drain_meets_a_takeover(World& world, Take take);
void takeover_inherits_a_debt(World& world, Take take);
void outage_follows_an_added_server(World& world, Take take);

}  // namespace ketamux::simulation
