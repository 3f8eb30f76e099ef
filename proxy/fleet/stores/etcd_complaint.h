// Turns a reply by which etcd refuses a call into words that tell an operator what to do.
#pragma once

#include "proxy/fleet/stores/api_client.h"

namespace ketamux::fleet {

Complaint etcd_complaint_in(const std::string& body);

}  // namespace ketamux::fleet
