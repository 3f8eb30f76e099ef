// What one server holds that must not be served: the keys whose writes it missed, and a missed flush_all.
//
// Workers write it, and consult it for every request; while it is empty that takes no lock. The control thread works it
// off. When it outgrows its limit it forgets its keys, and a floor over all of the server's items takes their place.
#pragma once

#include <mutex>

#include "proxy/freshness/missed_keys.h"

namespace ketamux::freshness {

class Journal {
 public:
  using Stamp = MissedKeys::Stamp;
  using Standing = MissedKeys::Standing;
  using Flush = MissedFlush;

  // At most one of these is set.
  struct Work {
    std::optional<Flush> flush;
    std::optional<Stamp> floor;  // asks for a floor over all items, and then for floor_laid()
    MissedKeys::Deletes deletes;
  };
  struct Summary {
    size_t keys;
    uint64_t overflows;
    bool has_work;
    bool has_doubts;
    bool needs_floor;
  };

  // `on_work` is called from any thread when there is new work, and not again before next_work(); also when the first
  // doubt begins, and the last one ends.
  Journal(std::shared_ptr<JournalBudget> budget, std::function<void()> on_work)
      : on_work_(std::move(on_work)), keys_(std::move(budget)) {}

  // Each is for a request that goes by the view with this number.
  [[nodiscard]] bool is_clear(uint64_t view) const { return is_empty_.load() && view >= floor_laid_in_.load(); }
  [[nodiscard]] Standing standing_of(std::string_view key, uint64_t view) const {
    return is_clear(view) ? Standing() : look_up(key, view);
  }
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] bool is_empty() const { return is_empty_.load(); }
  // Counts the changes, so that one who looks now and then can tell that it was not empty in between.
  [[nodiscard]] uint64_t changes() const { return changes_.load(); }
  // Counts only the writes that it is told of.
  [[nodiscard]] uint64_t misses() const { return misses_.load(); }
  [[nodiscard]] bool has_missed_flush() const;
  // Whether it has more than unsettled keys, so that the server would show old values without it.
  [[nodiscard]] bool hides_items() const;

  void record(std::string_view key);
  // The key's places may differ, by a write that failed or a placeholder that was left. This server's item is believed,
  // and the key stays here until it has been copied.
  void record_unsettled(std::string_view key);
  // The same for a key that only lacks its copy here, which is not worth an overflow.
  void ask_for_copy(std::string_view key);
  void record_flush(Flush flush);
  // A key whose only doubts are harmless writes is current again when they end. These two make it stale instead,
  // because it is being written, or is leaving the server. The first tells whether an earlier write may still land.
  bool record_if_in_doubt(std::string_view key);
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
  // Other proxies have gone on using the server, so a delete or a flush now could undo their writes. Its items are
  // believed again, and stale keys are only unsettled. Doubts stay.
  void waive();
  // How often that has happened. A key that was recorded before is hidden no more, though nothing has repaired it.
  [[nodiscard]] uint64_t waivers() const { return waivers_.load(); }

  [[nodiscard]] SavedJournal save() const;

 private:
  friend class Doubt;

  enum class Coverage : uint8_t {
    complete,
    lost,      // records nothing: the floor to come covers it all
    flooring,  // records again, because the reading may already have been taken
  };
  class Guard;

  bool takes(std::string_view key);
  [[nodiscard]] Standing look_up(std::string_view key, uint64_t view) const;
  // False if there is no room for the key.
  bool add_doubt(std::string_view key, bool is_harmless);
  void add_doubt_of_all();
  void end_doubts(const std::vector<std::string>& keys, bool of_all);
  void lose_coverage();
  void forget_keys();
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool distrusts_every_key() const;

  std::function<void()> on_work_;
  std::atomic<bool> is_empty_ = true;
  std::atomic<uint64_t> changes_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  std::atomic<uint64_t> waivers_ = 0;
  std::atomic<uint64_t> floor_laid_in_ = 0;  // under older views, all keys stay in doubt

  mutable std::mutex mutex_;
  MissedKeys keys_;
  std::optional<Flush> flush_;
  Coverage coverage_ = Coverage::complete;
  size_t doubts_of_all_ = 0;
  Stamp last_stamp_ = 0;  // of a flush or a floor
  Stamp floor_stamp_ = 0;
  uint64_t overflows_ = 0;
  bool announced_ = false;
  bool had_doubts_ = false;
};

}  // namespace ketamux::freshness
