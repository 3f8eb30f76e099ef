// Random configs, and what an operator might change in them.
#pragma once

#include "conf/config.h"
#include "tests/simulation/model_resolver.h"

namespace ketamux::simulation {

// No run fills a journal of this size. The default would only cost time, since a table of half of it is cleared.
constexpr size_t kRoomyJournal = 1 << 20;

// The server that its address leads to at present.
size_t server_behind(const conf::Backend& backend, const ModelResolver& resolver);

conf::Config random_config(World& world);
// For a run in which no item may be lost: the copier moves them all, or else no warm-up ends before the run does.
void keep_items(World& world, conf::Pool& pool);
// Of backends and ring. Names and servers come from small sets, so that they return in other pairs.
void edit_pool(World& world, conf::Config& config, size_t pool);
// Adds or removes a second pool, or changes which keys go to it.
void edit_routes(World& world, conf::Config& config);

}  // namespace ketamux::simulation
