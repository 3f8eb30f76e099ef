// The members and what they have said, as read from the store.
#pragma once

#include <algorithm>

#include "proxy/fleet/records.h"

namespace ketamux::fleet {

struct Roster {
  struct Listed {
    // One that the fleet waits for, and that has its lease.
    [[nodiscard]] bool is_present() const { return registration.standing == Standing::member && report; }

    Registration registration;
    Revision registration_revision = 0;
    std::optional<Report> report;
    Endpoints doubted;  // as in its last report, which its writes may outlast
  };

  // Takes one key under "said/", or its deletion.
  void take(const Keys& keys, const std::string& key, const Entry& entry) {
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

  [[nodiscard]] bool is_adopted_by_all(uint64_t view) const {
    return std::ranges::all_of(
        members, [view](const auto& entry) { return entry.second.is_present() && entry.second.report->view == view; });
  }

  // The endpoints at which any member has writes in doubt.
  [[nodiscard]] Endpoints doubted() const {
    Endpoints endpoints;
    for (const auto& entry : members) endpoints.insert(entry.second.doubted.begin(), entry.second.doubted.end());
    return endpoints;
  }

  std::map<SessionId, Listed> members;  // each has a registration
  std::map<std::string, Drain> drains;  // by key
  std::set<uint64_t> layouts;

 private:
  // A registration that cannot be read is still waited for, and then expelled.
  void take_registration(SessionId session, const Entry& entry) {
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

  void take_report(SessionId session, const Entry& entry) {
    const std::optional<Report> report = read_report(entry);
    unregistered_.erase(session);
    if (members.contains(session)) {
      members[session].report = report;
      if (report) members[session].doubted = report->doubted;
    } else if (report) {
      unregistered_[session] = *report;
    }
  }

  std::map<SessionId, Report> unregistered_;  // a listing has a member's report before its registration
};

}  // namespace ketamux::fleet
