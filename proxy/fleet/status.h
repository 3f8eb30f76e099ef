// A fleet as one member shows it on its admin port.
#pragma once

#include <algorithm>

#include "proxy/fleet/records.h"

namespace ketamux::fleet {

struct Status {
  // Its file has a layout that the fleet has left.
  [[nodiscard]] bool is_outdated(const Report& report) const {
    return report.layout != layout && std::ranges::count(replaced, report.layout) != 0;
  }

  std::string name;
  std::string member;  // this one
  std::string leader;  // the one that has been there longest, or empty
  uint64_t view = 0;
  uint64_t layout = 0;
  std::vector<uint64_t> replaced;  // the layouts before it
  bool is_serving = false;
  std::string trouble;  // empty if there is none; else the members are as they were last read
  std::vector<Report> members;
  std::string waiting;  // what, or empty
  std::vector<std::string> waiting_for;
};

// Also fills in whom a change waits for. Of several layouts, the change is to the one that most ask for. An outdated
// file asks for no change: its member has yet to get the last one.
inline void add_members(std::vector<Report> reports, Status& status) {
  if (!reports.empty()) status.leader = std::ranges::min_element(reports, {}, &Report::joined)->name;
  std::ranges::stable_sort(reports, {}, &Report::name);
  status.members = std::move(reports);
  std::map<uint64_t, size_t> votes;
  for (const Report& member : status.members) {
    if (member.layout != status.layout && !status.is_outdated(member)) ++votes[member.layout];
  }
  const auto leading = std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; });
  if (leading == votes.end()) return;
  for (const Report& member : status.members) {
    if (member.layout != leading->first) status.waiting_for.push_back(member.name);
  }
  if (!status.waiting_for.empty())
    status.waiting = "another layout is taken only when more than half ask for it, and these do not";
}

}  // namespace ketamux::fleet
