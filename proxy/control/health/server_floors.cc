#include "proxy/control/health/server_floors.h"

namespace ketamux::control {

using freshness::Floor;

void ServerFloors::restore(const Saved& saved) {
  examiner_.resume(saved.last_serial);
  for (const auto& [entry, floor] : saved.table) {
    if (!table_.try_emplace(entry, floor).second) continue;
    examiner_.resume(floor.serial);
    has_changed_ = true;
  }
}

std::string ServerFloors::exchange_with(const notices::Board& board, const notices::News& news,
                                        notices::Identity server) {
  std::set<Entry> unseen;
  for (const auto& [key, past] : news.past()) {
    unseen.emplace(key, past.tick);
    for (const notices::Past::Part& part : past.parts) {
      if (past.counts_for(part, server)) unseen.emplace(part.key, part.tick);
    }
  }
  const auto is_needless = [&](const auto& each) { return !unseen.contains(each.first); };
  std::erase_if(table_, is_needless);
  std::erase_if(as_posted_, is_needless);
  for (const notices::Line& line : board.lines) {
    const Entry entry{line.key, line.tick};
    if (line.kind != notices::Kind::floor || !unseen.contains(entry)) continue;
    const std::optional<Floor> floor = notices::read_floor(line.payload);
    if (!floor) continue;
    unseen.erase(entry);
    // Its own copy may have been filled in or voided since.
    const bool is_known = table_.contains(entry) &&
                          (as_posted_[entry] == line.payload || notices::write_floor(table_[entry]) == line.payload);
    as_posted_[entry] = line.payload;
    if (!is_known) keep(entry, *floor, news, server);
  }
  lend_to_parts(news, server);
  std::string lacking;
  for (const Entry& entry : unseen) {
    if (table_.contains(entry)) lacking += line_for(entry, table_[entry]);
  }
  return lacking;
}

// The next digest inherits from the same parts. If their floors are gone, as after a restart of server and proxy, it
// would have to read a new one, which hides all that the server has got since.
void ServerFloors::lend_to_parts(const notices::News& news, notices::Identity server) {
  for (const auto& [key, past] : news.past()) {
    const auto laid = table_.find({key, past.tick});
    if (!past.is_digest || laid == table_.end()) continue;
    for (const notices::Past::Part& part : past.parts) {
      if (past.counts_for(part, server)) table_.try_emplace({part.key, part.tick}, laid->second);
    }
  }
}

std::optional<Floor> ServerFloors::inherited_by(const notices::Past& past, notices::Identity server) const {
  Floor floor;
  for (const notices::Past::Part& part : past.parts) {
    if (past.counts_for(part, server)) floor = both_of(floor, of({part.key, part.tick}));
  }
  return past.is_fold && !floor.is_contested() ? std::optional(floor) : std::nullopt;
}

// It cannot wait for a visit. By the time that a server returns, a later fold may have replaced this one, and that
// does not tell whose floors this one would have had.
void ServerFloors::inherit(const notices::News& news, notices::Identity server) {
  for (const auto& [key, past] : news.past()) {
    if (past.is_digest || table_.contains({key, past.tick})) continue;
    if (const auto floor = inherited_by(past, server)) keep({key, past.tick}, *floor, news, server);
  }
}

// A fold keeps the serial of its parts, by which the notes of cleared keys go.
void ServerFloors::keep(Entry entry, Floor floor, const notices::News& news, notices::Identity server) {
  if (floor) floor.serial = examiner_.next_serial();
  if (const auto past = news.past().find(entry.first); past != news.past().end() && past->second.tick == entry.second)
    floor = inherited_by(past->second, server).value_or(floor);
  table_[entry] = examiner_.floor_news().applied_to(floor);
  has_changed_ = true;
}

void ServerFloors::apply_news() {
  for (auto& [entry, floor] : table_) {
    const Floor before = std::exchange(floor, examiner_.floor_news().applied_to(floor));
    has_changed_ = has_changed_ || before != floor;
  }
}

}  // namespace ketamux::control
