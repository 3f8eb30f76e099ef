// What one server holds that must not be served: the keys whose writes it missed, and a missed flush_all.
//
// Workers write it, and consult it for every request; while it is empty that takes no lock. The control thread works it
// off. When it outgrows its limit it forgets its keys, and a floor over all of the server's items takes their place.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace ketamux::freshness {

// The memory that the journals of all backends share.
struct JournalBudget {
  std::atomic<size_t> limit = 0;
  std::atomic<size_t> journals = 1;
  std::atomic<size_t> used = 0;
};

class Journal {
 public:
  // Tells one missed write of a key from the next, so that a delete clears only those that came before it.
  using Stamp = uint64_t;

  struct Standing {
    enum class Kind : uint8_t {
      current,
      stale,     // until it is deleted
      in_doubt,  // deleting it now would not be enough
    };
    Kind kind = Kind::current;
    Stamp stamp = 0;
  };
  struct Flush {
    int32_t time;  // as the client gave it
    std::chrono::steady_clock::time_point asked;
    Stamp stamp = 0;
  };
  // At most one of these is set.
  struct Work {
    std::optional<Flush> flush;
    std::optional<Stamp> floor;  // asks for a floor over all items, and then for floor_laid()
    std::vector<std::pair<std::string, Stamp>> deletes;
  };
  // What one process tells another of a journal.
  struct Contents {
    void append(Contents more);

    std::vector<std::string> stale;
    std::vector<std::string> in_doubt;  // and stale afterwards
    std::optional<Flush> flush;
    bool needs_floor = false;
    bool doubts_all = false;  // there was no room for a key in doubt
  };
  struct Summary {
    size_t keys;
    uint64_t overflows;
    bool has_work;
    bool has_doubts;
    bool needs_floor;
  };

  // `on_work` is called from any thread when there is new work, and not again before next_work().
  Journal(std::shared_ptr<JournalBudget> budget, std::function<void()> on_work)
      : budget_(std::move(budget)), on_work_(std::move(on_work)) {}

  ~Journal() { budget_->used -= bytes_; }
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // Each is for a request that goes by the view with this number.
  [[nodiscard]] bool is_clear(uint64_t view) const { return is_empty_.load() && view >= floor_laid_in_.load(); }
  [[nodiscard]] Standing standing_of(std::string_view key, uint64_t view) const {
    return is_clear(view) ? Standing() : look_up(key, view);
  }
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] bool is_empty() const { return is_empty_.load() && !owes_floor_.load(); }
  [[nodiscard]] bool owes_floor() const { return owes_floor_.load() || summary().needs_floor; }
  [[nodiscard]] bool has_missed_flush() const;

  void record(std::string_view key);
  void record_flush(Flush flush);
  // A key whose only doubts are harmless writes is current again when they end, unless it is written or leaves the
  // server meanwhile. These two record the keys of which that is true.
  void record_if_in_doubt(std::string_view key);
  void record_those_in_doubt(const std::function<bool(std::string_view key)>& is_affected);

  Work next_work(size_t most_deletes);
  // The server has deleted or overwritten the key, by a command that was sent after the stamp was read.
  void deleted(std::string_view key, Stamp stamp);
  // A flush that the backend refused is replaced by a floor.
  void flushed(Stamp stamp, bool accepted);
  // Call it just before the view with the floor is published.
  void floor_laid(Stamp stamp, uint64_t view);
  // Asks for a floor over all that the backend holds, as after an overflow.
  void distrust_all();
  // For a fleet, where no floor is needed until the server returns. The journal goes on as if one had been laid, and
  // remembers that it is owed unless `is_waived`.
  void put_off_floor(bool is_waived);

  // Gives all that it holds, and from then on each addition to `follower`, if there is one. Both that and `marker` are
  // called under the journal's lock, on any thread, and so before a client hears of the write.
  Contents copy_and_follow(std::function<void(Contents)> follower);
  // `marker` hears true when the journal stops being empty, and false at the first unmark_if_empty() after that ends.
  void mark_by(std::function<void(bool is_marked)> marker);
  void unmark_if_empty();

 private:
  friend class Doubt;

  struct Entry {
    Stamp stamp = 0;
    uint32_t doubts = 0;
    bool is_stale = false;  // else it only has doubts about harmless writes
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  enum class Coverage : uint8_t {
    complete,
    lost,      // records nothing: the floor to come covers it all
    flooring,  // records again, because the reading may already have been taken
  };
  class Guard;

  [[nodiscard]] Standing look_up(std::string_view key, uint64_t view) const;
  bool hold(std::string_view key, bool is_harmless);
  void hold_all();
  void make_stale(std::string_view key, Entry& entry);
  void lose_coverage();
  void release(const std::vector<std::string>& keys, bool all);
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool has_room(std::string_view key) const;
  Entry& entry_for(std::string_view key);
  void charge(ptrdiff_t bytes);
  void forget_keys();

  std::shared_ptr<JournalBudget> budget_;
  std::function<void()> on_work_;
  std::atomic<bool> is_empty_ = true;
  std::atomic<bool> owes_floor_ = false;
  std::atomic<uint64_t> floor_laid_in_ = 0;  // under older views, all keys stay in doubt

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
  std::optional<Flush> flush_;
  Coverage coverage_ = Coverage::complete;
  size_t keys_in_doubt_ = 0;
  size_t doubts_of_all_ = 0;
  size_t bytes_ = 0;
  Stamp last_stamp_ = 0;
  Stamp floor_stamp_ = 0;
  uint64_t overflows_ = 0;
  bool announced_ = false;
  std::function<void(Contents)> follower_;
  std::function<void(bool)> marker_;
  bool is_marked_ = false;
};

// Writes that a backend has been sent and may yet run. While this lives their keys are in doubt; then they are stale.
class Doubt {
 public:
  explicit Doubt(Journal& journal) : journal_(journal) {}
  ~Doubt() { journal_.release(keys_, covers_all_); }
  Doubt(const Doubt&) = delete;
  Doubt& operator=(const Doubt&) = delete;

  // See protocol::fails_harmlessly().
  void add(std::string_view key, bool is_harmless = false);
  void add_all_keys();
  void take_over(Doubt& other);
  [[nodiscard]] bool empty() const { return keys_.empty() && !covers_all_; }

 private:
  Journal& journal_;
  std::vector<std::string> keys_;
  bool covers_all_ = false;  // the journal had no room for a key
};

}  // namespace ketamux::freshness
