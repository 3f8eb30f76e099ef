// twemproxy's `listen` and `servers`. It splits each from the right, and gives the host to getaddrinfo.
#pragma once

#include "conf/setting.h"

namespace ketamux::conf {

using TakeNote = std::function<void(const std::string&)>;

Node convert_listener(const Setting& listen, const TakeNote& note);
// With `keeps_placement`, each server is hashed under the very text that twemproxy hashes.
Node convert_servers(const std::vector<Setting>& servers, bool keeps_placement, const TakeNote& note);

}  // namespace ketamux::conf
