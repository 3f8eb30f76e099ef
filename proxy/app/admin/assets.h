// The dashboard's files, built into the binary.
#pragma once

#include "proxy/app/admin/http_server.h"

namespace ketamux::admin {

// The empty name stands for index.html.
std::optional<Response> find_asset(std::string_view name);

}  // namespace ketamux::admin
