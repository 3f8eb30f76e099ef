// What a fleet keeps in its store, under "ketamux/NAME/". Each value is in the envelope of state/envelope.h.
//
//   agreed/view, agreed/era     the leader writes these, and every member watches them; the second is the generation
//   agreed/leader               with the leader's lease
//   said/members/ID/seat        its registration, which outlasts its lease until it is known to serve no more
//   said/members/ID/report      with the member's lease
//   said/layouts/HASH           those that members ask for
//   said/drains/HASH, said/suspects
//
// Only the leader watches "said/", or each view would cost as many events as there are pairs of members.
#pragma once

#include <set>

#include "proxy/control/state/format.h"
#include "proxy/control/state/view_documents.h"
#include "proxy/fleet/store.h"

namespace ketamux::fleet {

// Stands for one member from its joining to its leaving. A restart from `state_dir` keeps it.
using SessionId = uint64_t;
using Servers = std::set<pool::ServerId>;
using Endpoints = std::set<std::string>;

struct Keys {
  [[nodiscard]] std::string registration(SessionId session) const;
  [[nodiscard]] std::string report(SessionId session) const;
  [[nodiscard]] std::string layout(uint64_t hash) const;
  [[nodiscard]] std::string drain(const std::string& pool, const std::string& backend) const;
  // Of a key under `members` or `layouts`.
  static uint64_t number_in(const std::string& key, const std::string& prefix);

  std::string fleet;
  std::string agreed = "ketamux/" + fleet + "/agreed/";
  std::string view = agreed + "view";
  std::string generation = agreed + "era";
  std::string leader = agreed + "leader";
  std::string said = "ketamux/" + fleet + "/said/";
  std::string members = said + "members/";
  std::string layouts = said + "layouts/";
  std::string drains = said + "drains/";
  std::string suspects = said + "suspects";
};

enum class Standing : uint8_t {
  member,
  expelled,  // it may go on serving until the marks or its lease stop it
  gone,      // it has stopped
};

struct Registration {
  std::string name;
  Standing standing = Standing::member;
  LeaseId lease = 0;
  net::Duration lease_length{};
  uint64_t generation = 0;           // of one that is expelled: the first that it cannot know of
  Servers owed;                      // of one that is gone: those whose journals went with it
  unsigned format = state::kFormat;  // the newest that it reads; no leader may write a later one
};

// This and the next two are stored by the names of their fields: see records.cc.
struct Report {
  bool operator==(const Report&) const = default;

  uint64_t view = 0;  // the number of the one that it has adopted
  uint64_t generation = 0;
  uint64_t layout = 0;  // the hash of what its file asks for
  // All other servers of the view are fit to serve.
  Servers down, recovering, unprobed;
  Servers owed;       // of those that return over this bridge: it could not work off their journals
  Endpoints doubted;  // where it has writes in doubt, at removed servers too
  std::map<pool::ServerId, std::string> moved;  // to an endpoint
  std::vector<std::string> unreachable;         // names, for people
};

struct LeaderRecord {
  SessionId session = 0;
  LeaseId lease = 0;
  std::string name;
};

struct Drain {
  std::string pool;
  std::string backend;
};

struct NumberedView {
  uint64_t number = 0;
  pool::View view;
};

std::string write_registration(const Registration& registration);
std::string write_report(const Report& report);
std::string write_leader(const LeaderRecord& leader);
std::string write_drain(const Drain& drain);
std::string write_generation(uint64_t generation);
std::string write_suspects(const Servers& servers);
std::string write_asked_layout(const conf::Config& config);
std::string write_numbered_view(const NumberedView& numbered, net::Duration calendar_offset);

// Each gives nothing for a value that is missing or cannot be read.
std::optional<Registration> read_registration(const Entry& entry);
std::optional<Report> read_report(const Entry& entry);
std::optional<LeaderRecord> read_leader(const Entry& entry);
std::optional<Drain> read_drain(const Entry& entry);
std::optional<uint64_t> read_generation(const Entry& entry);
std::optional<Servers> read_suspects(const Entry& entry);
std::optional<conf::Config> read_asked_layout(const Entry& entry);
// Throws state::Unreadable.
NumberedView read_numbered_view(std::string_view bytes, state::ViewReader& reader);

}  // namespace ketamux::fleet
