// Owns a libevent event.
#pragma once

#include <event2/event.h>

#include <memory>

namespace ketamux::net {

// A deleter that calls a C library's own function.
template <auto free_function>
struct FreeWith {
  void operator()(auto* handle) const { free_function(handle); }
};

using Event = std::unique_ptr<event, FreeWith<event_free>>;

}  // namespace ketamux::net
