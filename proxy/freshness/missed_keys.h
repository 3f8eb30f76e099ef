// A journal's table of keys that are stale, unsettled or in doubt, and the memory that it may take. The journal does
// the locking.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <unordered_map>

#include "proxy/freshness/saved_journal.h"

namespace ketamux::freshness {

// The memory that the journals of all backends share.
struct JournalBudget {
  std::atomic<size_t> limit = 0;
  std::atomic<size_t> journals = 1;
  std::atomic<size_t> used = 0;
};

class MissedKeys {
 public:
  // Tells one missed write of a key from the next, so that a delete clears only those that came before it.
  using Stamp = uint64_t;
  using Deletes = std::vector<std::pair<std::string, Stamp>>;

  struct Standing {
    enum class Kind : uint8_t {
      current,
      stale,     // until it is deleted
      in_doubt,  // deleting it now would not be enough
    };
    Kind kind = Kind::current;
    Stamp stamp = 0;           // 0 if the key is not in the table
    bool is_harmless = false;  // of a doubt: the item is good again when that ends
  };

  explicit MissedKeys(std::shared_ptr<JournalBudget> budget) : budget_(std::move(budget)) {}
  ~MissedKeys() { budget_->used -= bytes_; }
  MissedKeys(const MissedKeys&) = delete;
  MissedKeys& operator=(const MissedKeys&) = delete;

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] size_t in_doubt() const { return in_doubt_; }
  // False if all keys have been merely unsettled since it was last empty.
  [[nodiscard]] bool may_be_stale() const { return may_be_stale_ && !entries_.empty(); }
  [[nodiscard]] Standing standing_of(std::string_view key) const;
  // For an entry, and for the copy that a Doubt keeps.
  [[nodiscard]] bool has_room_for(std::string_view key) const;
  // Of keys that are not in doubt.
  [[nodiscard]] Deletes next_deletes(size_t most) const;
  void save_to(SavedJournal& saved) const;

  void make_stale(std::string_view key) { make_stale(entry_for(key)); }
  void make_unsettled(std::string_view key);
  // But for those in doubt.
  void make_stale_keys_unsettled();
  // Of the keys whose only doubts are harmless writes.
  void make_stale_if(const std::function<bool(std::string_view key)>& is_chosen);
  void add_doubt(std::string_view key, bool is_harmless);
  void end_doubt(const std::string& key);
  void deleted(std::string_view key, Stamp stamp);
  void forget_all_but_doubts();

 private:
  struct Entry {
    Stamp stamp = 0;
    uint32_t doubts = 0;
    // With neither, it only has doubts about harmless writes.
    bool is_stale = false;
    bool is_unsettled = false;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Entry& entry_for(std::string_view key);
  void make_stale(Entry& entry);
  void charge(ptrdiff_t bytes);
  void shrink_if_empty();

  std::shared_ptr<JournalBudget> budget_;
  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
  size_t in_doubt_ = 0;
  size_t bytes_ = 0;
  Stamp last_stamp_ = 0;
  bool may_be_stale_ = false;
};

}  // namespace ketamux::freshness
