// Keeps the values that one client has asked for within its allowance of memory.
//
// A value's size is known only when it comes, so room is set aside by the sizes of those that came lately. A backend
// connection is shared, so it is always read: a value for which there is no room after all is dropped, and its request
// is *deferred*, to be sent again in its turn. So are the later token reads of its key, to keep the tokens in order.
#pragma once

#include "proxy/frontend/allowance.h"
#include "proxy/frontend/reply_queue.h"

namespace ketamux::frontend {

// Keys whose last value was bulky, for all of a worker's clients. A hint of a fixed size.
class BulkyKeys {
 public:
  [[nodiscard]] bool has(uint32_t hash) const { return hashes_[hash % hashes_.size()] == hash; }
  void note(uint32_t hash, bool is_bulky) {
    if (is_bulky || has(hash)) hashes_[hash % hashes_.size()] = is_bulky ? hash : 0;
  }

 private:
  std::array<uint32_t, 2048> hashes_{};
};

class ValueBudget {
 public:
  ValueBudget(const ReplyQueue& queue, BulkyKeys& bulky_keys) : queue_(queue), bulky_keys_(bulky_keys) {}

  void begin_lookup(const Request& lookup) {
    ++lookups_;
    if (lookup.time < 0) expect(kAtRisk);  // it expires its item, so there is no second try
  }
  void end_lookup() { --lookups_; }
  void note_value(const Request& lookup, size_t length) {
    if (length > kLeastExpected || expected_ != kLeastExpected || lookup.is_bulky) revise_forecast(lookup, length);
  }
  // For one under kLargeBytes that was not expected to be bulky.
  void note_small_value(const Request& lookup, size_t length) {
    if (expected_ != kLeastExpected) revise_forecast(lookup, length);
  }
  void note_miss() { expect(0); }

  [[nodiscard]] size_t bytes_expected() const { return lookups_ * expected_; }
  [[nodiscard]] bool expects_bulky_value(const Request& lookup) const {
    return bulky_in_a_row_ >= kBulkyStreak || bulky_keys_.has(lookup.hash);
  }
  // Whether a lookup of the key is under way that may have to be sent again. The key must not be written meanwhile.
  [[nodiscard]] bool may_refetch(HashedKey key) const;

  // Beyond allowance::may_keep(): only if the client cannot go on without the value, or it cannot be asked for again.
  bool may_overdraw(Request& lookup, const protocol::Reply& start, size_t length) const;

  // After may_overdraw() has said no. False if the lookup cannot be sent again.
  bool defer(Request& lookup);
  // For the reply to a lookup that follows a deferred one: whether defer() is to take it.
  static bool prepare_repeat(Request& lookup, const protocol::Reply& reply);
  [[nodiscard]] bool has_deferred() const { return deferred_ != 0; }
  // If there is one.
  [[nodiscard]] Request& first_deferred() const;
  [[nodiscard]] bool has_room_to_refetch(const Request& first) const;
  void end_deferral(Request& lookup);

 private:
  static constexpr size_t kLeastExpected = net::kLargeBytes;
  // Past this much in outstanding values, some may have to be fetched again.
  static constexpr size_t kAtRisk = size_t{1} << 20;
  // A client that has had so many bulky values in a row is taken to ask for more.
  static constexpr uint32_t kBulkyStreak = 2;

  [[nodiscard]] const base::MemoryPool& memory() const { return queue_.output().pool(); }
  void expect(size_t length) { expected_ = std::max({length, expected_ - expected_ / 32, kLeastExpected}); }
  void revise_forecast(const Request& lookup, size_t length);

  const ReplyQueue& queue_;
  BulkyKeys& bulky_keys_;
  size_t lookups_ = 0;                    // under way
  size_t expected_ = 4 * kLeastExpected;  // bytes for each
  uint32_t deferred_ = 0;
  uint32_t bulky_in_a_row_ = 0;
};

}  // namespace ketamux::frontend
