// How two configs differ.
#pragma once

#include "conf/config.h"

namespace ketamux::conf {

// Its pool's name, and what else it does.
std::string destination_of(const Config& config, const Route& route);
std::vector<std::string> describe_changes(const Config& before, const Config& after);

// The keys under a prefix go to another pool, or get other names there.
struct Rerouting {
  // As in "keys under 'a:' move from pool one to pool two".
  [[nodiscard]] std::string text() const;

  std::string prefix;  // empty for the keys that no route takes
  std::string from;    // each is empty for no pool
  std::string to;
};
// How many keys have a prefix cannot be known from a config.
std::vector<Rerouting> reroutings(const Config& before, const Config& after);
// The keys that move though no ring changes: by routes, listeners and drains.
std::vector<std::string> describe_moves_beside_rings(const Config& before, const Config& after);

// Of all that it sets. Comments, the contents of the files that it names, and what is discovered play no part.
std::string hash_of(const Config& config);

// By its address as written, or by the entry that discovers it.
bool have_common_server(const Config& one, const Config& other);

// Throws std::runtime_error if a running process cannot go from one to the other.
void check_reloadable(const Config& before, const Config& after);

}  // namespace ketamux::conf
