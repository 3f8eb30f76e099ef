// What a fleet keeps in its store. Each value is in the envelope of state/envelope.h.
#pragma once

#include <map>

#include "proxy/control/pool_servers.h"
#include "proxy/control/state/format.h"
#include "proxy/fleet/drains.h"

namespace ketamux::fleet {

// By a backend's address as written.
using Endpoints = std::map<std::string, std::string>;

// What all members are to use, whatever their own files and resolvers say.
struct View {
  uint64_t number = 0;
  control::ConfigPtr layout;
  Drains drains;
  Endpoints endpoints;
  std::optional<pool::View> earlier;  // a whole view of format 1, with its floors
  uint64_t origin = 0;                // the hash of the fleet's first layout, which tells its views from another's
  std::vector<uint64_t> replaced;     // the hashes of its latest layouts before this one, for people
};

// This is stored by the names of its fields.
struct Report {
  bool operator==(const Report&) const = default;

  std::string name;
  int64_t joined = 0;                    // in milliseconds since 1970
  uint64_t view = 0;                     // the number of the one that it follows
  uint64_t layout = 0;                   // the hash of what its file asks for
  Endpoints moved;                       // where its own lookups differ from the view
  std::vector<std::string> unreachable;  // names, for people
  std::string reload_error;              // likewise; empty unless its latest reload was refused
};

std::string write_view(const View& view);
// Throws state::Unreadable.
View read_view(std::string_view bytes, net::Duration calendar_offset);

std::string write_report(const Report& report);
// Without those that cannot be read.
std::vector<Report> read_reports(const std::vector<std::string>& all);

}  // namespace ketamux::fleet
