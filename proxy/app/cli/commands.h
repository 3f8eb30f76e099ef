// What each command does, once its arguments are read.
#pragma once

#include "conf/load.h"
#include "proxy/app/cli/admin_client.h"

namespace ketamux::cli {

// Gives the exit status.
int serve(const conf::Config& config, const conf::File& file, const conf::Stamps& stamps, bool takeover);
void reload(int process);
// With the backends that its `discover` entries find now. Throws std::runtime_error if one finds none.
conf::Config load_with_members(const conf::File& file);
void check(const std::string& file, const conf::Config& config);
// Prints the config that equals a file of twemproxy or mcrouter. `flags` is mcrouter's command line.
void import_file(const std::string& file, const std::string& flags);
// Reads the keys from stdin if none is given. With no `pool`, the routes choose.
void locate(const conf::Config& config, const std::string& pool, const std::vector<std::string>& keys);
void show_ring(const conf::Config& config, bool as_json);
void show_diff(const conf::Config& before, const conf::Config& after, bool as_json);

// These ask a running proxy, by its admin port.
// Each prints the route's own JSON if `as_json`, and throws std::runtime_error. `query` has the route's parameters.
void explain(const AdminPort& port, const Query& query, bool as_json);
void tap(const AdminPort& port, const Query& query, bool as_json);
void list_keys(const AdminPort& port, const Query& query, bool as_json);
// Unless it `is_confirmed`, it only counts.
void purge(const AdminPort& port, const Query& query, bool is_confirmed, bool as_json);
// False if something is wrong. It first `waits` until every key has all of its copies.
bool status(const AdminPort& port, bool waits, bool as_json);

struct Drain {
  std::string backend;  // its name or address
  std::string pool;     // or empty for all that have it
  bool undoes = false;
  bool waits = false;
};
// False if it waits, and the backend will not become safe to stop by itself.
bool drain(const AdminPort& port, const Drain& drain, bool as_json);

}  // namespace ketamux::cli
