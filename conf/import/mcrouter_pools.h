// mcrouter's pools: named lists of servers, which its route handles refer to.
#pragma once

#include <map>

#include "conf/import/mcrouter_flags.h"
#include "conf/import/mcrouter_values.h"

namespace ketamux::conf::mcrouter {

constexpr uint64_t kUsualTimeout = 1000;  // mcrouter's, and ours

struct Server {
  std::string address;  // as ketamux writes it
  Place place;
  uint64_t timeout = 0;  // in milliseconds
  bool uses_tls = false;
  bool keeps_routing_prefix = false;
  std::string discovery;  // `srv` or `dns` if it stands for all servers of that name
};

struct ServerPool {
  std::string name;
  std::vector<Server> servers;
  const Node* weights = nullptr;
};

class Pools {
 public:
  Pools(const Node& root, const CommandLine& flags, Notes& notes);

  // For a pool that is written out inside a handle.
  void define(const Node& pool);
  // By its name, or its definition. A pool is read when it is first asked for, as in mcrouter.
  const ServerPool& find(const Node& reference);
  void note_unused();

 private:
  [[nodiscard]] const Node& definition_of(const Node& name) const;
  [[nodiscard]] Node with_inherited(const Node& pool) const;

  const CommandLine& flags_;
  Notes& notes_;
  std::map<std::string, const Node*> definitions_;
  std::map<std::string, ServerPool> used_;
};

// Whether two nodes say the same, wherever they stand.
bool are_alike(const Node& a, const Node& b);

}  // namespace ketamux::conf::mcrouter
