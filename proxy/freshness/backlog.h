// The writes that a far pool has yet to get, by key. Any thread adds to it, and one sends them.
//
// A key has one delivery under way at a time, so its writes arrive in order. A write that fails, comes too late or
// finds no room becomes a delete, which is right however often and late it runs. When the keys outgrow their limit they
// are forgotten, and a flush of the far pool takes their place.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "proxy/base/memory_budget.h"
#include "proxy/protocol/command.h"

namespace ketamux::freshness {

class Backlog {
 public:
  using Time = std::chrono::steady_clock::time_point;

  struct Write {
    protocol::Verb verb;
    protocol::Effect effect;
    int32_t time;
    std::string line;
    std::string body;
  };

  struct Delivery {
    std::string key;
    bool deletes;  // before the writes
    std::vector<Write> writes;
  };

  struct Summary {
    size_t keys = 0;
    std::optional<Time> since;  // of the oldest; nothing if the far pool lacks nothing
    bool has_missed = false;    // a delivery has failed, or a flush is due
    bool needs_flush = false;
    uint64_t delivered = 0;
    uint64_t failures = 0;
    uint64_t losses = 0;
    std::string trouble;  // of the last attempt
  };

  struct Saved {
    std::vector<std::string> keys;
    bool needs_flush;
    Time since;
  };

  enum class Queue : uint8_t { fresh, missed };

  // Its bytes count in `budget`.
  explicit Backlog(base::MemoryBudget& budget) : budget_(budget) {}
  ~Backlog() { budget_.used -= key_bytes_ + value_bytes_; }
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  // For the keys. The values get as much again.
  void set_limit(size_t bytes) { limit_ = bytes; }
  [[nodiscard]] size_t limit() const { return limit_; }
  // `on_work` is called from any thread when there is more to take, and not again before the next take().
  void send_to(std::function<void()> on_work);

  // With no write, it is a delete.
  void add(std::string_view key, std::optional<Write> write, Time now);
  // Some keys are not known any more.
  void lose(Time now);

  std::vector<Delivery> take(Queue which, size_t most, Time now);
  // Of each that was taken. `trouble` is empty if it has arrived.
  void end(const Delivery& delivery, std::string_view trouble, Time now);
  // 0 if none is due. Else give it to flushed() when a flush that began afterwards has succeeded.
  [[nodiscard]] uint64_t due_flush() const;
  void flushed(uint64_t stamp);
  void note_trouble(std::string_view trouble);

  [[nodiscard]] Summary summary() const;
  // It is half full, and its keys are arriving, so a writer that waits can keep it from overflowing.
  [[nodiscard]] bool is_congested(Time now) const;
  [[nodiscard]] std::optional<Saved> save() const;
  void restore(const Saved& saved);

 private:
  struct Entry {
    std::string key;
    Time since;
    Time written;  // of the first of the writes
    std::vector<Write> writes;
    bool deletes = false;
  };
  using Entries = std::list<Entry>;

  void make_delete(Entry& entry);
  void erase(Entries::iterator entry);
  void forget_keys(Time now);
  void announce();
  void charge(size_t& account, ptrdiff_t bytes);
  std::deque<Entries::iterator>& queue(Queue which) { return queues_[static_cast<size_t>(which)]; }

  base::MemoryBudget& budget_;
  std::atomic<size_t> limit_ = 0;
  mutable std::mutex mutex_;
  std::function<void()> on_work_;
  bool is_announced_ = false;
  Entries entries_;  // the oldest first; each is in one queue, or under way
  std::unordered_map<std::string_view, Entries::iterator> by_key_;
  std::array<std::deque<Entries::iterator>, 2> queues_;
  size_t key_bytes_ = 0;
  size_t value_bytes_ = 0;
  std::optional<Time> lost_since_;
  Time last_arrival_;
  Summary totals_;
};

}  // namespace ketamux::freshness
