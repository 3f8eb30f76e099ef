// Who counts as a member of one entry, from one answer after another.
//
// A member joins with the first answer that has it, and leaves after several in a row that lack it. So an answer that
// flaps, or shows only some of the members, settles on all of them. One that is dead is ejected meanwhile as any other.
#pragma once

#include <map>

#include "proxy/control/discovery/lookup.h"
#include "proxy/net/loop.h"

namespace ketamux::discovery {

class Roll {
 public:
  // One that is known from elsewhere, unless an answer has had it.
  void presume(const Node& member) { entry_for(member); }

  // For an answer that has members.
  void take(const LookupResult& result, net::Time now) {
    // An older list is from a node that lags, unless it lasts: then the cluster has been made anew.
    if (result.version < version_ && ++older_answers_ < kFirstPatience) return;
    version_ = result.version;
    older_answers_ = 0;

    std::map<Entry*, const Node*> present;
    for (const Node& member : result.members) present[&entry_for(member)] = &member;
    for (auto& [key, entry] : entries_) {
      if (const auto found = present.find(&entry); found != present.end()) {
        entry = {*found->second, 0, std::min(entry.is_in() ? entry.patience : 2 * entry.patience, kMostPatience),
                 entry.left_at};
      } else if (entry.is_in()) {
        if (entry.absences++ == 0 && now - entry.left_at > kMemory) entry.patience = kFirstPatience;
        entry.left_at = now;
      }
    }
    const bool is_crowded = entries_.size() > 4 * conf::kMaxBackends;
    std::erase_if(entries_, [&](const auto& each) {
      return !each.second.is_in() && (is_crowded || now - each.second.left_at > kMemory);
    });
  }

  [[nodiscard]] std::vector<Node> members() const {
    std::vector<Node> all;
    for (const auto& [key, entry] : entries_) {
      if (entry.is_in()) all.push_back(entry.member);
    }
    return all;
  }

 private:
  static constexpr unsigned kFirstPatience = 3;
  static constexpr unsigned kMostPatience = 192;
  // One that comes back within this time is waited for twice as long the next time.
  static constexpr std::chrono::hours kMemory{1};

  struct Entry {
    Node member;
    unsigned absences = 0;
    unsigned patience;  // the absences that remove it
    net::Time left_at;  // the last answer that lacked it while it was in
    [[nodiscard]] bool is_in() const { return absences < patience; }
  };
  // Shorter names first, so that node-10 follows node-9. Some rings depend on this order, so it must never change.
  using Key = std::pair<size_t, std::string>;

  Entry& entry_for(const Node& member) {
    const std::string name = member.identity.text();
    return entries_.try_emplace({name.size(), name}, Entry{member, 0, kFirstPatience}).first->second;
  }

  std::map<Key, Entry> entries_;
  uint64_t version_ = 0;
  unsigned older_answers_ = 0;
};

}  // namespace ketamux::discovery
