// The replies that one worker's near cache holds, in bounded memory. All have the same lifetime, so the oldest goes
// first, whether for its age or for room.
#pragma once

#include "proxy/backend/request.h"
#include "proxy/base/pooled.h"
#include "proxy/stats/counters.h"

namespace ketamux::filters {

class ReplyStore {
 public:
  // The key, the read's line and the reply follow it in one piece of pooled memory.
  struct Entry : base::ListNode {
    [[nodiscard]] bool answers(const Request& read) const { return key == read.key() && line == read.line(); }

    std::string_view key;
    std::string_view line;
    protocol::Reply reply;
    uint64_t floor;  // the two that the reply is rendered by
    uint64_t cas_offset;
    uint64_t writes;  // see WriteTally
    net::Time expires;
    size_t slot;
    size_t footprint;
  };

  ReplyStore(base::MemoryPool& memory, stats::Counters<stats::Proxy>& counters, size_t most_bytes);
  ~ReplyStore();
  ReplyStore(const ReplyStore&) = delete;
  ReplyStore& operator=(const ReplyStore&) = delete;

  [[nodiscard]] bool empty() const { return by_age_.is_alone(); }
  // It may have expired.
  [[nodiscard]] const Entry* find(const Request& read) const {
    const Entry* const entry = slots_.empty() ? nullptr : slots_[slot_of(read)];
    return entry != nullptr && entry->answers(read) ? entry : nullptr;
  }
  // False if it is too large.
  bool add(const Request& read, const protocol::Reply& reply, uint64_t writes, net::Time expires);
  void drop_expired(net::Time now);

 private:
  [[nodiscard]] size_t slot_of(const Request& read) const {
    const size_t hash = is_retrieval(read.verb) ? read.hash + read.line().size() : ring::xxh3(read.line());
    return hash & (slots_.size() - 1);
  }
  void drop(Entry& entry);
  void count(ptrdiff_t bytes);

  base::MemoryPool& memory_;
  stats::Counters<stats::Proxy>& counters_;
  size_t most_bytes_;
  size_t bytes_ = 0;
  base::PooledVector<Entry*> slots_;  // by hash, and none while it is empty; a new entry replaces the one in its slot
  base::ListNode by_age_;
};

}  // namespace ketamux::filters
