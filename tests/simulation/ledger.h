// Everything that the clients did and saw, and the promise that it is held against.
//
// A value is "<origin * 1000 + increments> <key> <padding>", where the origin is the operation that stored it.
#pragma once

#include <deque>

#include "tests/simulation/world.h"

namespace ketamux::simulation {

struct Operation {
  static constexpr uint64_t kOpen = UINT64_MAX;

  size_t id;
  size_t client;
  std::string key;  // empty for flush_all
  uint64_t sent;
  uint64_t ended = kOpen;
  bool overwrites = false;  // set, delete, flush_all; add and replace if they stored; any write that failed
  bool removes = false;     // delete, flush_all; any write that failed
  uint64_t saw = 0;         // the number in the value that an increment returned
};

class Ledger {
 public:
  static constexpr uint64_t kIncrements = 1000;

  Operation& begin(size_t client, const std::string& key);
  void end(Operation& operation) { operation.ended = ++clock_; }
  // Throws if `reader` should not have seen a value with this number.
  void check(const Operation& reader, uint64_t number) const;
  // Throws if another increment has returned the same.
  void check_increment(const Operation& increment) const;
  // Throws if items cannot be lost, and `reader` should have found one.
  void check_miss(const Operation& reader) const;

  bool items_can_be_lost = true;

 private:
  std::deque<Operation> operations_;
  std::map<std::string, std::vector<const Operation*>> by_key_{{"", {}}};
  uint64_t clock_ = 0;
};

}  // namespace ketamux::simulation
