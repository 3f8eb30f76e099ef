// Turns a reply by which etcd refuses a call into words that tell an operator what to do.
#pragma once

#include <string>

namespace ketamux::etcd {

struct Complaint {
  std::string text;
  bool is_of_cluster = false;  // every server would say the same, so it is no use to try the next
};

Complaint complaint_in(const std::string& body);

}  // namespace ketamux::etcd
