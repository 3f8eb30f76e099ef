// The commands that ask a running proxy, by its admin port.
#pragma once

#include "proxy/app/cli/admin_client.h"

namespace ketamux::cli {

// Each prints the route's own JSON if `as_json`, and throws std::runtime_error. `query` has the route's parameters.
void explain(const AdminPort& port, const Query& query, bool as_json);
void tap(const AdminPort& port, const Query& query, bool as_json);

}  // namespace ketamux::cli
