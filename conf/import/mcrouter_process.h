// The top-level keys that equal mcrouter's command line: listeners, threads, and what all pools inherit.
#pragma once

#include "conf/import/mcrouter_flags.h"

namespace ketamux::conf::mcrouter {

// `body` has the pools, whose servers may have taken the usual port.
Node process_keys(const CommandLine& flags, const Node& body, std::vector<std::string>& notes);

// For a pool whose servers speak TLS.
Node backend_tls_of(const CommandLine& flags, Place place);

}  // namespace ketamux::conf::mcrouter
