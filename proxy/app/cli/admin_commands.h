// The commands that ask a running proxy, by its admin port.
#pragma once

#include <map>
#include <string>

namespace ketamux::cli {

struct AdminPort {
  std::string address = "127.0.0.1:11280";  // perhaps after http:// or https://
  std::string token_file;                   // else KETAMUX_ADMIN_TOKEN, if that is set
  std::string ca_file;
};

// Each prints the route's own JSON if `as_json`, and throws std::runtime_error. `query` has the route's parameters.
using Query = std::map<std::string, std::string>;
void explain(const AdminPort& port, const Query& query, bool as_json);
void tap(const AdminPort& port, const Query& query, bool as_json);

}  // namespace ketamux::cli
