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

  ReplyStore(base::MemoryPool& memory, stats::Counters<stats::Proxy>& counters, size_t most_bytes)
      : memory_(memory), counters_(counters), most_bytes_(most_bytes), slots_(memory) {}
  ~ReplyStore() { drop_expired(net::Time::max()); }
  ReplyStore(const ReplyStore&) = delete;
  ReplyStore& operator=(const ReplyStore&) = delete;

  [[nodiscard]] bool empty() const { return by_age_.is_alone(); }
  // It may have expired.
  [[nodiscard]] const Entry* find(const Request& read) const {
    const Entry* const entry = slots_.empty() ? nullptr : slots_[slot_of(read)];
    return entry != nullptr && entry->answers(read) ? entry : nullptr;
  }

  // False if it is too large.
  bool add(const Request& read, const protocol::Reply& reply, uint64_t writes, net::Time expires) {
    const size_t footprint =
        base::MemoryPool::size_for(sizeof(Entry) + read.key().size() + read.line().size() + reply.bytes().size());
    if (footprint > most_bytes_ / 8) return false;
    if (slots_.empty()) {
      slots_.resize(std::min(std::bit_floor(most_bytes_ / kBytesPerSlot), kMostSlots));
      count(std::ssize(slots_) * static_cast<ptrdiff_t>(sizeof(void*)));
    }
    const size_t slot = slot_of(read);
    if (slots_[slot] != nullptr) drop(*slots_[slot]);
    while (bytes_ + footprint > most_bytes_) drop(static_cast<Entry&>(by_age_.next()));

    void* const piece = memory_.take(footprint);
    char* at = static_cast<char*>(piece) + sizeof(Entry);
    const auto copy = [&at](std::string_view text) {
      return std::string_view(std::exchange(at, base::copy_short(at, text)), text.size());
    };
    auto* const entry = new (piece) Entry{{},
                                          copy(read.key()),
                                          copy(read.line()),
                                          reply.moved_to(copy(reply.bytes())),
                                          read.floor,
                                          read.cas_offset,
                                          writes,
                                          expires,
                                          slot,
                                          footprint};
    (slots_[slot] = entry)->append_to(by_age_);
    count(static_cast<ptrdiff_t>(footprint));
    return true;
  }

  void drop_expired(net::Time now) {
    while (!empty() && static_cast<Entry&>(by_age_.next()).expires <= now) drop(static_cast<Entry&>(by_age_.next()));
    if (!empty()) return;
    slots_ = base::PooledVector<Entry*>(memory_);
    count(-static_cast<ptrdiff_t>(bytes_));
  }

 private:
  static constexpr size_t kBytesPerSlot = 128;
  static constexpr size_t kMostSlots = size_t{1} << 15;

  [[nodiscard]] size_t slot_of(const Request& read) const {
    const size_t hash = is_retrieval(read.verb) ? read.hash + read.line().size() : ring::xxh3(read.line());
    return hash & (slots_.size() - 1);
  }

  void drop(Entry& entry) {
    const size_t footprint = entry.footprint;
    slots_[entry.slot] = nullptr;
    entry.~Entry();
    memory_.give_back(&entry, footprint);
    count(-static_cast<ptrdiff_t>(footprint));
  }

  void count(ptrdiff_t bytes) {
    bytes_ += bytes;
    counters_.add(stats::Proxy::near_bytes, bytes);
  }

  base::MemoryPool& memory_;
  stats::Counters<stats::Proxy>& counters_;
  size_t most_bytes_;
  size_t bytes_ = 0;
  base::PooledVector<Entry*> slots_;  // by hash, and none while it is empty; a new entry replaces the one in its slot
  base::ListNode by_age_;
};

}  // namespace ketamux::filters
