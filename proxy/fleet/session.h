// A member's place in the store: its lease, its registration and its report.
//
// The leader waits for every registration before it changes the view. A member that finds its registration taken away
// has been expelled, and joins again as a new session.
#pragma once

#include "proxy/fleet/context.h"

namespace ketamux::fleet {

class Session {
 public:
  // `resumed` is that of an earlier process, whose journals this one has. `on_joining` is called when the session is
  // lost, and again when a new one has its registration.
  Session(Context& context, const std::optional<control::FleetIdentity>& resumed, std::function<void()> on_joining);

  void start();
  void report(Report report);
  // Gives up the registration for good. Calls back when the store knows, or does not answer.
  void leave(Servers owed, std::function<void()> done);

  [[nodiscard]] SessionId id() const { return id_; }
  // As far as this member knows. If it is expelled unawares, its lease or the marks end its permit.
  [[nodiscard]] bool is_registered() const { return is_registered_; }
  // The newest generation in which it is known to have had its registration.
  [[nodiscard]] uint64_t generation() const { return generation_; }
  [[nodiscard]] uint64_t highest_generation() const { return highest_generation_; }
  [[nodiscard]] LeaseId lease() const { return lease_; }
  // By Loop::boot_time().
  [[nodiscard]] net::Duration leased_until() const { return leased_until_; }
  // It has a lease, and the last renewal went well.
  [[nodiscard]] bool is_in_touch() const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> keep_lease();
  base::Task<> keep_reporting();
  base::Task<bool> take_registration();
  base::Task<bool> send_report(Transaction& transaction);
  base::Task<> give_up_registration(Servers owed, std::function<void()> done);
  void extend_lease();
  [[nodiscard]] Registration own_registration() const;

  Context& context_;
  std::function<void()> on_joining_;
  SessionId id_;
  bool is_registered_;
  uint64_t generation_;
  uint64_t highest_generation_ = generation_;  // more only if the store has lost its keys
  LeaseId lease_ = 0;
  LeaseId lease_of_registration_ = 0;
  Revision registration_revision_ = 0;  // 0 if the registration has to be looked at, or written again
  net::Duration renewal_sent_{};
  net::Duration leased_until_{};
  bool is_renewing_ = false;
  Report wanted_;
  std::optional<Report> sent_;
  base::Signal has_work_;
  std::optional<base::TaskGroup> tasks_;
};

}  // namespace ketamux::fleet
