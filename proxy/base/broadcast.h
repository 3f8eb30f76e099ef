// News that several coroutines of one thread each wait for at their own pace.
#pragma once

#include "proxy/base/signal.h"

namespace ketamux::base {

class Broadcast {
 public:
  // Raised at first, and by each piece of news. Its owner lowers it.
  class Listener : public Signal, private ListNode {
   public:
    Listener(Scheduler& scheduler, Broadcast& broadcast) : Signal(scheduler, true) { append_to(broadcast.listeners_); }

   private:
    friend class Broadcast;
  };

  void raise() {
    for (ListNode* node = &listeners_.next(); node != &listeners_; node = &node->next())
      static_cast<Listener*>(node)->raise();
  }

 private:
  ListNode listeners_;
};

}  // namespace ketamux::base
