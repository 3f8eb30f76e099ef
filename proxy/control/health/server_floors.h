// One server's floors, each for one past entry of the notices. All proxies take the one that stands first on the board.
#pragma once

#include "proxy/control/health/examiner.h"
#include "proxy/notices/news.h"

namespace ketamux::control {

class ServerFloors {
 public:
  using Entry = std::pair<notices::Id, notices::Tick>;
  using Table = std::map<Entry, freshness::Floor>;
  struct Saved {
    Table table;
    uint32_t last_serial = 0;  // the next process must use none again, since notes of cleared keys outlast their floors
  };

  explicit ServerFloors(Examiner& examiner) : examiner_(examiner) {}

  // Contested if none has been laid.
  [[nodiscard]] freshness::Floor of(Entry entry) const {
    const auto found = table_.find(entry);
    return found == table_.end() ? freshness::Floor::contested() : found->second;
  }
  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] Saved save() const { return {table_, examiner_.last_serial()}; }
  void restore(const Saved& saved);

  // Takes the board's floors, and forgets those that the news has no use for. Gives the lines that the board lacks.
  std::string exchange_with(const notices::Board& board, const notices::News& news, notices::Identity server);
  // Of a fold, if all of its parts have theirs.
  [[nodiscard]] std::optional<freshness::Floor> inherited_by(const notices::Past& past, notices::Identity server) const;
  // Gives each new fold its floor, if all of its parts have theirs.
  void inherit(const notices::News& news, notices::Identity server);
  // For a floor that no board has taken.
  void keep(Entry entry, freshness::Floor floor, const notices::News& news, notices::Identity server);
  // What the examiner has learnt since they were laid.
  void apply_news();
  bool take_change() { return std::exchange(has_changed_, false); }

  static std::string line_for(Entry entry, const freshness::Floor& floor) {
    return notices::Line{notices::Kind::floor, entry.first, entry.second, 0, {}, notices::write_floor(floor)}.text();
  }

 private:
  void lend_to_parts(const notices::News& news, notices::Identity server);

  Examiner& examiner_;
  Table table_;
  std::map<Entry, std::string> as_posted_;
  bool has_changed_ = false;
};

}  // namespace ketamux::control
