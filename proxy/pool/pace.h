// Whether a server keeps up with one worker's reads. The pool's Hedging keeps it up to date.
#pragma once

#include "proxy/base/signal.h"
#include "proxy/net/loop.h"

namespace ketamux::pool {

class Link;

struct Pace : base::ListNode {
  Pace(Link& its_link, net::Loop& loop) : link(its_link), chance_to_hedge(loop) {}

  Link& link;
  bool is_overdue = false;  // it owes a reply that is late
  bool is_avoided = false;  // that, or it has been so several times in a row
  bool is_stalled = false;  // it has been very late, and not in time since
  uint32_t times_overdue = 0;
  net::Time avoided_until;
  base::Signal chance_to_hedge;  // pulses while it is overdue
};

}  // namespace ketamux::pool
