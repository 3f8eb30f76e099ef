// Notices the servers of a pool that are late with one worker's reads, and keeps the budget for *hedges*: reads that
// are sent to a second replica because the first is late.
#pragma once

#include "proxy/pool/link.h"

namespace ketamux::pool {

class Hedging {
 public:
  // Is called for each lane that is overdue, again and again while there is credit.
  using OnOverdue = std::function<void(Link& link, backend::Connection& lane)>;

  Hedging(net::Loop& loop, OnOverdue on_overdue);

  void configure(const conf::Pool& pool);
  [[nodiscard]] bool is_on() const { return is_on_; }

  // For each read, with the link that it is sent to.
  void watch(Link& link) {
    if (link.pace().is_alone()) begin_watching(link.pace());
  }
  // Once for each of a client's reads.
  void earn() { ++credit_; }
  // False if the budget has no hedge left.
  bool spend(Link& late);

 private:
  static constexpr uint64_t kReadsPerHedge = 20;

  void begin_watching(Pace& pace);
  void check_all();
  void check(Pace& pace);
  void learn(net::Duration round_trip);
  [[nodiscard]] net::Duration patience() const;

  net::Loop& loop_;
  OnOverdue on_overdue_;
  std::unique_ptr<net::Timer> timer_;
  base::ListNode watched_;
  bool is_on_ = false;
  bool is_timer_due_ = false;
  std::optional<net::Duration> fixed_patience_;
  net::Duration timeout_{};
  net::Duration median_ = std::chrono::microseconds(500);  // of the round trips
  uint64_t credit_ = 32 * kReadsPerHedge;                  // in reads
};

}  // namespace ketamux::pool
