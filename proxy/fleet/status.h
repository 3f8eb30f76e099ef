// A fleet as one member shows it on its admin port.
#pragma once

#include "proxy/fleet/roster.h"

namespace ketamux::fleet {

struct MemberStatus {
  std::string name;
  std::string_view state;  // joining, serving, silent, expelled or gone
  std::optional<Report> report;
  bool is_behind;  // its file asks for another layout than the one in effect
};

struct Status {
  std::string name;
  std::string member;  // this one
  std::string leader;  // empty if there is none
  uint64_t view = 0;
  uint64_t layout = 0;
  bool is_serving = false;
  std::string trouble;  // empty if there is none; else the members are as they were last read
  std::vector<MemberStatus> members;
  std::string waiting;  // what, or empty
  std::vector<std::string> waiting_for;
};

// Fills in the members, and whom a change waits for.
void add_members(const Roster& roster, Status& status);

}  // namespace ketamux::fleet
