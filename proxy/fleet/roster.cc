#include "proxy/fleet/roster.h"

#include <algorithm>

namespace ketamux::fleet {

void Roster::take(const Keys& keys, const std::string& key, const Entry& entry) {
  if (key.starts_with(keys.drains)) {
    drains.erase(key);
    if (const auto drain = read_drain(entry)) drains[key] = *drain;
  } else if (key.starts_with(keys.layouts)) {
    const uint64_t hash = Keys::number_in(key, keys.layouts);
    layouts.erase(hash);
    if (entry.revision != 0) layouts.insert(hash);
  } else if (key.starts_with(keys.members)) {
    const SessionId session = Keys::number_in(key, keys.members);
    key == keys.registration(session) ? take_registration(session, entry) : take_report(session, entry);
  }
}

// A registration that cannot be read is still waited for, and then expelled.
void Roster::take_registration(SessionId session, const Entry& entry) {
  if (entry.revision == 0) {
    members.erase(session);
    return;
  }
  Listed& member = members[session];
  member.registration = read_registration(entry).value_or(Registration{.name = "unreadable"});
  member.registration_revision = entry.revision;
  if (auto early = unregistered_.extract(session)) {
    member.report = std::move(early.mapped());
    member.doubted = member.report->doubted;
  }
}

void Roster::take_report(SessionId session, const Entry& entry) {
  const std::optional<Report> report = read_report(entry);
  unregistered_.erase(session);
  if (members.contains(session)) {
    members[session].report = report;
    if (report) members[session].doubted = report->doubted;
  } else if (report) {
    unregistered_[session] = *report;
  }
}

bool Roster::is_adopted_by_all(uint64_t view) const {
  return std::ranges::all_of(
      members, [view](const auto& entry) { return entry.second.is_present() && entry.second.report->view == view; });
}

Endpoints Roster::doubted() const {
  Endpoints endpoints;
  for (const auto& entry : members) endpoints.insert(entry.second.doubted.begin(), entry.second.doubted.end());
  return endpoints;
}

}  // namespace ketamux::fleet
