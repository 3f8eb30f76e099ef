// Coroutines, so that a series of calls to backends reads as a plain function.
//
// A coroutine's first parameter, or its object, must have a `memory()`. Its frame comes from that pool, and so counts
// towards limits.memory.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "proxy/base/list_node.h"
#include "proxy/base/memory_pool.h"

namespace ketamux::base {

// The compiler calls a promise's and an awaiter's functions through an object.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
class PromiseBase : public ListNode {
 public:
  template <typename Owner, typename... Rest>
  [[gnu::always_inline]] static void* operator new(size_t size, Owner& owner, Rest&... /*rest*/) {
    return take_frame(owner.memory(), size);
  }
  static void operator delete(void* frame, size_t size) {  // NOLINT(misc-new-delete-overloads)
    Header* const header = static_cast<Header*>(frame) - 1;
    header->pool->give_back(header, MemoryPool::size_for(sizeof(Header) + size));
  }

  struct Ending : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) const noexcept {
      if (!promise.is_alone()) return self.destroy();  // it belongs to a TaskGroup
      if (promise.parent) promise.parent.resume();
    }
    PromiseBase& promise;
  };

  std::suspend_always initial_suspend() { return {}; }
  Ending final_suspend() noexcept { return {{}, *this}; }
  void unhandled_exception() { std::terminate(); }

  std::coroutine_handle<> parent;  // set only once the parent has had to suspend

 private:
  struct alignas(std::max_align_t) Header {
    MemoryPool* pool;
  };

  static void* take_frame(MemoryPool& pool, size_t size) {
    return new (pool.take(MemoryPool::size_for(sizeof(Header) + size))) Header{&pool} + 1;
  }
};

template <typename Result>
struct ReturnsValue {
  void return_value(Result value) { result = std::move(value); }
  Result take() { return std::move(result); }
  Result result{};
};

template <>
struct ReturnsValue<void> {
  void return_void() {}
  void take() {}
};
// NOLINTEND(readability-convert-member-functions-to-static)

// Starts when it is awaited, or given to a TaskGroup. Destroying it abandons it wherever it waits.
template <typename Result = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : PromiseBase, ReturnsValue<Result> {
    Task get_return_object() { return Task(Frame::from_promise(*this)); }
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  bool await_ready() {
    frame_.resume();
    return frame_.done();
  }
  void await_suspend(std::coroutine_handle<> parent) { frame_.promise().parent = parent; }
  Result await_resume() { return frame_.promise().take(); }

 private:
  friend class TaskGroup;
  using Frame = std::coroutine_handle<promise_type>;

  explicit Task(Frame frame) : frame_(frame) {}

  Frame frame_;
};

// Owns tasks that nobody awaits. Each is freed when it ends, and those that are left are abandoned with the group.
class TaskGroup {
 public:
  TaskGroup() = default;
  ~TaskGroup() { abandon(); }
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Runs the task until it first waits.
  void start(Task<> task) {
    task.frame_.promise().append_to(tasks_);
    std::exchange(task.frame_, nullptr).resume();
  }
  void abandon() {
    while (!empty()) Task<>::Frame::from_promise(static_cast<Task<>::promise_type&>(tasks_.next())).destroy();
  }
  [[nodiscard]] bool empty() const { return tasks_.is_alone(); }

 private:
  ListNode tasks_;
};

}  // namespace ketamux::base
