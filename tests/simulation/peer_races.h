// Races in which one proxy acts on what it alone knows, while the others know better.
#pragma once

#include "tests/simulation/races.h"

namespace ketamux::simulation {

void lost_cas_awaits_a_displaced_home(World& world, Take take);
void token_reads_await_the_lease(World& world, Take take);
void incr_outlasts_the_lease(World& world, Take take);
void read_meets_a_claim_as_a_warm_up_ends(World& world, Take take);
void floor_follows_a_slab_move(World& world, Take take);
void token_read_asks_again(World& world, Take take);
void displaced_home_holds_a_write_up(World& world, Take take);
void displaced_home_follows_in_another_ring(World& world, Take take);
void late_add_lands_at_an_ejected_home(World& world, Take take);
void token_read_meets_a_doubt(World& world, Take take);
void token_read_passes_an_emptied_stand_in(World& world, Take take);
void notice_comes_before_its_ring(World& world, Take take);
void newcomer_meets_the_end_of_a_warm_up(World& world, Take take);
void newcomer_cannot_find_a_removed_server(World& world, Take take);
void newcomer_has_an_earlier_file(World& world, Take take);
void newcomer_meets_a_stuck_set(World& world, Take take);
void newcomer_meets_a_debt(World& world, Take take);
void delete_follows_a_newcomer(World& world, Take take);
void takeover_awaits_a_debt(World& world, Take take);
void reload_overtakes_the_end_of_a_warm_up(World& world, Take take);
void tokens_outlast_a_change_of_twin_pools(World& world, Take take);
void newcomer_reloads_before_it_serves(World& world, Take take);

}  // namespace ketamux::simulation
