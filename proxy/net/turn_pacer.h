// Makes a busy thread pause between its turns, so that each turn finds more to do. Most of its time goes to packets,
// and so does the backends'; a longer turn puts more requests into each.
//
// A pause costs little only while requests would wait at the backends anyway. So it goes by the *queueing*: the time by
// which round trips exceed each backend's best. Backends that keep up cause no pause, however far away they are.
// Nor is there one while input is known to be waiting.
#pragma once

#include "proxy/net/loop.h"

namespace ketamux::net {

class TurnPacer {
 public:
  // Call it before each turn. It uses `traffic` up from time to time.
  void wait(Traffic& traffic) {
    if (traffic.client_sends != 0 || period_ != Duration()) pace(traffic);
  }
  // After `span` with that traffic, of which the thread was `busy` for a part.
  static Duration period_for(const Traffic& traffic, Duration span, Duration busy, bool was_pausing);

 private:
  void pace(Traffic& traffic);
  void review(const Traffic& traffic, Time now);

  Duration period_{};  // from the start of one turn to the next; 0 for no pauses
  Time last_turn_;
  Time last_review_;
  Duration busy_at_review_{};
};

}  // namespace ketamux::net
