// Keeps one client's requests for the same key in order. On the plain path their backend's queue does that. A request
// on the slow path could be overtaken, so a later one waits if either of the two writes. A read of a CAS token
// that is aside (see Caller) counts as a write, so that a client's tokens come in order too.
#pragma once

#include "proxy/frontend/reply_queue.h"

namespace ketamux::frontend {

// Counts the requests under way that a later one might overtake, by client and key, for all of a worker's clients.
// Where a count is zero, the client's queue need not be searched.
class OpenKeys {
 public:
  struct Counts {
    uint32_t writes = 0;
    uint32_t reads_on_slow_path = 0;
  };

  // A number for each client, so that the same key of different clients has different counts.
  uint32_t new_salt() { return last_salt_ += 0x9e3779b9; }
  Counts& of(uint32_t salt, uint32_t hash) { return counts_[(salt + hash) % counts_.size()]; }

 private:
  std::array<Counts, 2048> counts_{};
  uint32_t last_salt_ = 0;
};

class KeyOrder {
 public:
  KeyOrder(const ReplyQueue& queue, OpenKeys& keys) : queue_(queue), keys_(keys), salt_(keys.new_salt()) {}

  void begin_write(const Request& write) {
    write.verb == protocol::Verb::flush_all ? ++flushes_ : ++counts(write.hash).writes;
  }
  void end_write(const Request& write) {
    write.verb == protocol::Verb::flush_all ? --flushes_ : --counts(write.hash).writes;
  }
  void enter_slow_path(const Request& request) { count_on_slow_path(request, 1); }
  void leave_slow_path(const Request& request) { count_on_slow_path(request, -1); }

  [[nodiscard]] bool has_writes_on_slow_path() const { return writes_on_slow_path_ != 0; }
  [[nodiscard]] bool may_have_slow_write_of(HashedKey key) const {
    return has_writes_on_slow_path() && may_have_write_of(key.hash);
  }
  // Whether a new request, routed by that config, could overtake one that it must follow.
  [[nodiscard]] bool could_overtake(HashedKey key, bool writes, uint32_t config_number) const {
    if (!key.text.empty() && !may_have_slow_write_of(key) && (!writes || counts(key.hash).reads_on_slow_path == 0))
      return false;
    return queue_.any_about(key, [&](const Request& earlier) {
      if (!earlier.is_on_slow_path) return false;
      if (!writes || !earlier.writes()) return writes || counts_as_write(earlier);
      // Two writes keep their order if they join the same queue.
      return key.text.empty() || earlier.is_aside || earlier.config_number != config_number;
    });
  }
  // See Caller::has_conflict().
  [[nodiscard]] bool has_conflict(const Request& request) const {
    if (!request.is_ordered() && !may_have_write_of(request.hash)) return false;
    return queue_.any_about(request.hashed_key(), [&](const Request& other) {
      return &other != &request && !other.done &&
             (other.writes() || request.writes() || (other.is_ordered() && request.is_ordered()));
    });
  }

 private:
  static bool counts_as_write(const Request& request) {
    return request.writes() || (request.is_aside && request.is_ordered());
  }
  void count_on_slow_path(const Request& request, int step) {
    if (counts_as_write(request)) writes_on_slow_path_ += step;
    if (request.writes()) return;
    OpenKeys::Counts& open = counts(request.hash);
    (counts_as_write(request) ? open.writes : open.reads_on_slow_path) += step;
  }
  [[nodiscard]] OpenKeys::Counts& counts(uint32_t hash) const { return keys_.of(salt_, hash); }
  [[nodiscard]] bool may_have_write_of(uint32_t hash) const { return flushes_ != 0 || counts(hash).writes != 0; }

  const ReplyQueue& queue_;
  OpenKeys& keys_;
  const uint32_t salt_;
  uint16_t flushes_ = 0;  // under way
  int writes_on_slow_path_ = 0;
};

}  // namespace ketamux::frontend
