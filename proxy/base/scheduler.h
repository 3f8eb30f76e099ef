// The coroutines of one thread that are ready to go on. They are resumed from the loop, never from within the callback
// that woke them, so a callback can trust that nothing is destroyed under it.
#pragma once

#include <cassert>
#include <coroutine>
#include <thread>

#include "proxy/base/list_node.h"

namespace ketamux::base {

struct Waiter : ListNode {
  std::coroutine_handle<> coroutine;
};

class Scheduler {
 public:
  void make_ready(Waiter& waiter) {
    assert(is_own_thread());
    waiter.append_to(ready_);
  }
  // Before the loop runs and after it has ended, any one thread may set things up or tear them down.
  [[nodiscard]] bool is_own_thread() const {
    return thread_ == std::thread::id() || thread_ == std::this_thread::get_id();
  }

 protected:
  void set_thread(std::thread::id thread) { thread_ = thread; }
  void resume_ready() {
    while (!ready_.is_alone()) {
      auto& waiter = static_cast<Waiter&>(ready_.next());
      waiter.unlink();
      waiter.coroutine.resume();
    }
  }

 private:
  ListNode ready_;
  std::thread::id thread_;
};

}  // namespace ketamux::base
