// Turns host names into endpoints without blocking.
#pragma once

#include <functional>
#include <vector>

#include "proxy/net/endpoint.h"

namespace ketamux::net {

struct Resolution {
  std::vector<Endpoint> endpoints;  // IPv4 first, and in the same order whatever that of the records
  std::string error;                // if there are none
  int unknown_family = AF_UNSPEC;   // the name may have addresses of this one too: that question got no answer
};

class Resolver {
 public:
  using Callback = std::function<void(Resolution)>;

  virtual ~Resolver() = default;
  // The callback runs once, perhaps before this returns, or never if the resolver is destroyed first.
  virtual void resolve(const std::string& host, uint16_t port, Callback callback) = 0;
};

}  // namespace ketamux::net
