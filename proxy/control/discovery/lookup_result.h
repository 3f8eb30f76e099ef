// What one lookup of an entry of `backends` has found.
#pragma once

#include <vector>

#include "conf/address.h"

namespace ketamux::discovery {

struct Node {
  bool operator==(const Node&) const = default;

  conf::Address identity;  // its backend's name, and so what its keys follow
  conf::Address address;
  std::string host_name;  // for its certificate, if its address is a number
};

struct LookupResult {
  std::vector<Node> members;
  std::string error;     // if there are none
  uint64_t version = 0;  // of a cluster's list
};

}  // namespace ketamux::discovery
