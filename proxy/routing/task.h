// Just enough of coroutines to write a series of requests as a plain function.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <utility>

namespace ketamux::routing {

// Starts when it is awaited or started. Destroying it abandons it wherever it waits.
class [[nodiscard]] Task {
 public:
  // The compiler calls these through an object.
  // NOLINTBEGIN(readability-convert-member-functions-to-static)
  struct promise_type {
    struct Ending : std::suspend_always {
      void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        const auto then = std::move(self.promise().then);  // it may destroy the task
        then();
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Ending final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

    std::function<void()> then;
  };

  [[nodiscard]] bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> waiter) { start(waiter); }
  void await_resume() {}
  // NOLINTEND(readability-convert-member-functions-to-static)

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  void start(std::function<void()> then) {
    frame_.promise().then = std::move(then);
    frame_.resume();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

// Awaiting it goes on once it has been raised.
class Signal {
 public:
  // The waiter may destroy the signal.
  void raise() {
    is_raised_ = true;
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

  auto operator co_await() {
    struct Awaiter {
      [[nodiscard]] bool await_ready() const { return signal.is_raised_; }
      void await_suspend(std::coroutine_handle<> waiter) { signal.waiter_ = waiter; }
      void await_resume() {}
      Signal& signal;
    };
    return Awaiter{*this};
  }

 private:
  std::coroutine_handle<> waiter_;
  bool is_raised_ = false;
};

}  // namespace ketamux::routing
