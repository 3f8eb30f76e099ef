// Makes a busy thread pause between its turns, so that each turn finds more to do. Being woken for every packet, and
// waking the peer for every reply, otherwise takes a third of such a thread's time.
//
// A turn then comes every eighth of the time that clients take from one send to the next, and at least every 150 µs.
// So a few clients that wait for each reply are never slowed, and nor are those of a thread with time to spare.
#pragma once

#include "proxy/net/loop.h"

namespace ketamux::net {

class TurnPacer {
 public:
  // Call it before each turn. It uses `rhythm` up from time to time.
  void wait(ClientRhythm& rhythm);

 private:
  void review(const ClientRhythm& rhythm, Time now);

  Duration period_{};  // 0 for no pauses
  Time last_turn_;
  Time last_review_;
  Duration busy_at_review_{};
};

}  // namespace ketamux::net
