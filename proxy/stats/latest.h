// The last few of some records. Any thread may add to it and read it.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

namespace ketamux::stats {

template <typename Record, size_t most>
class Latest {
 public:
  void add(Record record) {
    const std::lock_guard lock(mutex_);
    if (records_.size() == most) records_.pop_back();
    records_.push_front(std::move(record));
  }
  [[nodiscard]] std::vector<Record> newest_first() const {
    const std::lock_guard lock(mutex_);
    return {records_.begin(), records_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::deque<Record> records_;
};

}  // namespace ketamux::stats
