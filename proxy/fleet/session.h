// A member's place in the store: its lease, its seat and its report.
//
// The leader waits for every seat before it changes the view. A member that finds its seat taken away has been
// expelled, and joins again as a new session.
#pragma once

#include "proxy/fleet/context.h"

namespace ketamux::fleet {

class Session {
 public:
  // `resumed` is that of an earlier process, whose journals this one has. `on_joining` is called when the session is
  // lost, and again when a new one has its seat.
  Session(Context& context, const std::optional<control::Seat>& resumed, std::function<void()> on_joining);

  void start();
  void report(Report report);
  // Gives up the seat for good. Calls back when the store knows, or does not answer.
  void leave(Servers owed, std::function<void()> done);

  [[nodiscard]] SessionId id() const { return id_; }
  // As far as this member knows. If it is expelled unawares, its lease or the marks end its permit.
  [[nodiscard]] bool is_seated() const { return is_seated_; }
  // The newest era in which it is known to have had its seat.
  [[nodiscard]] uint64_t era() const { return era_; }
  [[nodiscard]] uint64_t highest_era() const { return highest_era_; }
  [[nodiscard]] LeaseId lease() const { return lease_; }
  // By Loop::boot_time().
  [[nodiscard]] net::Duration leased_until() const { return leased_until_; }
  // It has a lease, and the last renewal went well.
  [[nodiscard]] bool is_in_touch() const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> keep_lease();
  base::Task<> keep_reporting();
  base::Task<bool> take_seat();
  base::Task<bool> send_report(Transaction& transaction);
  base::Task<> give_up_seat(Servers owed, std::function<void()> done);
  void extend_lease();
  [[nodiscard]] SeatRecord seat_record() const;

  Context& context_;
  std::function<void()> on_joining_;
  SessionId id_;
  bool is_seated_;
  uint64_t era_;
  uint64_t highest_era_ = era_;  // more only if the store has lost its keys
  LeaseId lease_ = 0;
  LeaseId lease_of_seat_ = 0;
  Revision seat_revision_ = 0;  // 0 if the seat has to be looked at, or written again
  net::Duration renewal_sent_{};
  net::Duration leased_until_{};
  bool is_renewing_ = false;
  Report wanted_;
  std::optional<Report> sent_;
  base::Signal has_work_;
  std::optional<base::TaskGroup> tasks_;
};

}  // namespace ketamux::fleet
