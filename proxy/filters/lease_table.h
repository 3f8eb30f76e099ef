// Which of one worker's clients have been given a miss under which lease, so that their next set is known as a fill.
#pragma once

#include "proxy/base/list_node.h"
#include "proxy/base/pooled.h"
#include "proxy/net/loop.h"
#include "ring/xxh3.h"

namespace ketamux::filters {

// A placeholder at a key's primary. Its client flags hold the id, which outlasts a new CAS.
struct Lease {
  uint32_t id = 0;
  uint64_t token = 0;  // its CAS when it was last seen, as a client would know it; 0 if that is unknown
};

class LeaseTable {
 public:
  LeaseTable(base::MemoryPool& memory, net::Loop& loop, size_t workers)
      : memory_(memory),
        loop_(loop),
        workers_(workers),
        entries_(memory),
        timer_(loop.make_timer([this] { expire(); })) {}

  // Null if there is none.
  [[nodiscard]] const Lease* find(uint64_t client, std::string_view key) const {
    const auto found = entries_.empty() ? entries_.end() : entries_.find({client, ring::xxh3(key)});
    return found == entries_.end() ? nullptr : &found->second.lease;
  }

  void forget(uint64_t client, std::string_view key) {
    if (!entries_.empty()) entries_.erase({client, ring::xxh3(key)});
  }

  // They take a sixteenth of the memory at most. Beyond that, the oldest goes.
  void put(uint64_t client, std::string_view key, Lease lease, net::Duration lifetime) {
    const Name name{client, ring::xxh3(key)};
    if (entries_.empty()) timer_->start(lifetime);
    Entry& entry = entries_[name];
    entry.name = name;
    entry.lease = lease;
    entry.expires = loop_.now() + lifetime;
    entry.append_to(by_age_);
    if (entries_.size() * kBytesPerEntry > memory_.budget().limit / 16 / workers_) entries_.erase(Name(oldest().name));
  }

 private:
  using Name = std::pair<uint64_t, uint64_t>;
  struct Entry : base::ListNode {
    Name name;
    Lease lease;
    net::Time expires;
  };
  static constexpr size_t kBytesPerEntry = 128;

  Entry& oldest() { return static_cast<Entry&>(by_age_.next()); }

  void expire() {
    while (!entries_.empty() && oldest().expires <= loop_.now()) entries_.erase(Name(oldest().name));
    if (!entries_.empty())
      timer_->start(std::max<net::Duration>(oldest().expires - loop_.now(), std::chrono::milliseconds(100)));
  }

  base::MemoryPool& memory_;
  net::Loop& loop_;
  size_t workers_;
  base::ListNode by_age_;
  base::PooledMap<Name, Entry> entries_;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::filters
