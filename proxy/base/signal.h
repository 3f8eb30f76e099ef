// A flag that coroutines of one thread can wait for.
#pragma once

#include <array>

#include "proxy/base/scheduler.h"

namespace ketamux::base {

class Signal {
 public:
  explicit Signal(Scheduler& scheduler, bool is_raised = false) : scheduler_(scheduler), is_raised_(is_raised) {}

  [[nodiscard]] bool is_raised() const { return is_raised_; }
  void raise() {
    is_raised_ = true;
    while (!waiters_.is_alone()) scheduler_.make_ready(static_cast<Waiter&>(waiters_.next()));
  }
  // Those who were woken still go on, so a waiter for a signal that can be lowered looks again.
  void lower() { is_raised_ = false; }
  // Wakes only those who wait now.
  void pulse() {
    raise();
    lower();
  }

  // Waits until any of its signals is raised. Destroying it ends the wait.
  template <size_t count>
  class Wait {
   public:
    template <typename... Signals>
    explicit Wait(Signals&... signals) : signals_{&signals...} {}

    [[nodiscard]] bool await_ready() const { return signals_.front()->is_raised_ || signals_.back()->is_raised_; }
    void await_suspend(std::coroutine_handle<> coroutine) {
      for (size_t i = 0; i < count; ++i) {
        waiters_[i].coroutine = coroutine;
        waiters_[i].append_to(signals_[i]->waiters_);
      }
    }
    void await_resume() {
      for (Waiter& waiter : waiters_) waiter.unlink();
    }

   private:
    static_assert(count <= 2);

    std::array<Signal*, count> signals_;
    std::array<Waiter, count> waiters_;
  };

  Wait<1> wait() { return Wait<1>(*this); }

 private:
  Scheduler& scheduler_;
  ListNode waiters_;
  bool is_raised_;
};

inline Signal::Wait<2> first_of(Signal& one, Signal& other) { return Signal::Wait<2>(one, other); }

}  // namespace ketamux::base
