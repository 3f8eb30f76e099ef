// A fleet as one member shows it on its admin port.
#pragma once

#include <algorithm>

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

inline std::string_view state_of(const Roster::Listed& member) {
  if (member.registration.standing != Standing::member)
    return member.registration.standing == Standing::gone ? "gone" : "expelled";
  if (!member.report) return "silent";
  return member.report->view == 0 ? "joining" : "serving";
}

// Fills in the members, and whom a change waits for.
inline void add_members(const Roster& roster, Status& status) {
  std::vector<std::string> with_old_file;
  for (const auto& [session, member] : roster.members) {
    const bool is_behind = member.report && member.report->layout != status.layout;
    status.members.push_back({member.registration.name, state_of(member), member.report, is_behind});
    if (!member.is_present() || member.report->view < status.view)
      status.waiting_for.push_back(member.registration.name);
    if (!is_behind) with_old_file.push_back(member.registration.name);
  }
  std::ranges::stable_sort(status.members, {}, &MemberStatus::name);
  if (!status.waiting_for.empty()) {
    status.waiting = "no change can be made until these have adopted the view, or have been expelled";
  } else if (with_old_file.size() < status.members.size()) {
    status.waiting = "another layout is taken only when more than half ask for it, and these do not";
    status.waiting_for = std::move(with_old_file);
  }
  std::ranges::sort(status.waiting_for);
}

}  // namespace ketamux::fleet
