// A fleet as one member shows it on its admin port.
#pragma once

#include <algorithm>

#include "proxy/fleet/records.h"

namespace ketamux::fleet {

struct Status {
  std::string name;
  std::string member;  // this one
  std::string leader;  // the one that has been there longest, or empty
  uint64_t view = 0;
  uint64_t layout = 0;
  bool is_serving = false;
  std::string trouble;  // empty if there is none; else the members are as they were last read
  std::vector<Report> members;
  std::string waiting;  // what, or empty
  std::vector<std::string> waiting_for;
};

// Also fills in whom a change waits for.
inline void add_members(std::vector<Report> reports, Status& status) {
  if (!reports.empty()) status.leader = std::ranges::min_element(reports, {}, &Report::joined)->name;
  std::ranges::stable_sort(reports, {}, &Report::name);
  status.members = std::move(reports);
  for (const Report& member : status.members) {
    if (member.layout == status.layout) status.waiting_for.push_back(member.name);
  }
  if (status.waiting_for.size() == status.members.size()) return status.waiting_for.clear();
  status.waiting = "another layout is taken only when more than half ask for it, and these do not";
}

}  // namespace ketamux::fleet
