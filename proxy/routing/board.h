// How the control thread hands immutable things to the workers.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace ketamux::routing {

// Tells all workers that some board has news. They look before they route, so a command that is sent after another was
// answered is never routed by anything older.
class Bell {
 public:
  // Returns the worker's number. `wake` is called from any thread.
  size_t join(std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    workers_.push_back(std::move(wake));
    return workers_.size() - 1;
  }
  void ring() {
    ++rings_;
    const std::lock_guard lock(mutex_);
    for (const auto& wake : workers_) wake();
  }
  [[nodiscard]] uint64_t rings() const { return rings_.load(); }

 private:
  std::atomic<uint64_t> rings_ = 0;
  std::mutex mutex_;
  std::vector<std::function<void()>> workers_;
};

// Holds the newest of a series, each with a `version`. The next is published only when all workers have adopted it.
template <typename Notice>
class Board {
 public:
  // `on_adopted` is called on the thread of the last worker to adopt a notice.
  Board(Bell& bell, size_t workers, std::function<void()> on_adopted)
      : bell_(bell), workers_(workers), on_adopted_(std::move(on_adopted)) {}

  void publish(std::shared_ptr<const Notice> notice) {
    {
      const std::lock_guard lock(mutex_);
      awaited_ = workers_;
      newest_.swap(notice);
      version_ = newest_->version;
    }
    bell_.ring();
  }
  [[nodiscard]] std::shared_ptr<const Notice> newest() const {
    const std::lock_guard lock(mutex_);
    return newest_;
  }
  // Each worker calls it once for each notice.
  void adopted() {
    if (--awaited_ != 0) return;
    adopted_version_ = version_.load();
    bell_.ring();
    on_adopted_();
  }

  [[nodiscard]] uint64_t version() const { return version_.load(); }
  [[nodiscard]] uint64_t adopted_version() const { return adopted_version_.load(); }
  [[nodiscard]] bool is_adopted_by_all() const { return adopted_version() == version(); }

 private:
  Bell& bell_;
  const size_t workers_;
  std::function<void()> on_adopted_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<uint64_t> adopted_version_ = 0;
  std::atomic<size_t> awaited_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Notice> newest_;
};

}  // namespace ketamux::routing
