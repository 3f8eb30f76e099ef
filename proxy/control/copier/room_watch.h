// Tells which servers have no room for more copies. A full memcached would take them, and evict other items instead.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

class RoomWatch {
 public:
  explicit RoomWatch(MonitorContext& context) : context_(context) {}

  // Reads the stats of those that have had their allowance, or were never asked.
  base::Task<> ask(const std::set<pool::ServerId>& servers);
  void charge(pool::ServerId server, uint64_t bytes) { rooms_[server].allowance -= static_cast<int64_t>(bytes); }
  [[nodiscard]] const std::set<pool::ServerId>& full() const { return full_; }
  // The most bytes that a batch should have.
  [[nodiscard]] uint64_t least_step() const { return least_step_; }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  static constexpr uint64_t kLargestStep = uint64_t{1} << 20;

  struct Room {
    int64_t allowance = 0;  // bytes, until it is asked again
    std::optional<uint64_t> evictions;
  };

  void judge(pool::ServerId server, uint64_t limit, uint64_t used, uint64_t evictions);

  MonitorContext& context_;
  std::map<pool::ServerId, Room> rooms_;
  std::set<pool::ServerId> full_;
  uint64_t least_step_ = kLargestStep;
};

}  // namespace ketamux::control
