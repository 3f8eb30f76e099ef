// /etc/hosts. c-ares cannot be left to read it: where two lines share an alias, it gives each name both addresses.
#pragma once

#include <vector>

#include "proxy/net/endpoint.h"

namespace ketamux::net {

// The address of each line that has the name. The file is read anew each time.
std::vector<Endpoint> find_in_hosts_file(std::string name, uint16_t port);

}  // namespace ketamux::net
