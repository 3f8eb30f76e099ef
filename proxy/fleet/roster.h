// The members and what they have said, as read from the store.
#pragma once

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
  void take(const Keys& keys, const std::string& key, const Entry& entry);
  [[nodiscard]] bool is_adopted_by_all(uint64_t view) const;
  // The endpoints at which any member has writes in doubt.
  [[nodiscard]] Endpoints doubted() const;

  std::map<SessionId, Listed> members;  // each has a registration
  std::map<std::string, Drain> drains;  // by key
  std::set<uint64_t> layouts;

 private:
  void take_registration(SessionId session, const Entry& entry);
  void take_report(SessionId session, const Entry& entry);

  std::map<SessionId, Report> unregistered_;  // a listing has a member's report before its registration
};

}  // namespace ketamux::fleet
