// Who counts as a member of one entry, from one answer after another.
//
// A member joins with the first answer that has it, and leaves after several in a row that lack it. So an answer that
// flaps, or shows only some of the members, settles on all of them. One that is dead is ejected meanwhile as any other.
#pragma once

#include <map>

#include "proxy/control/discovery/lookup_result.h"
#include "proxy/net/loop.h"

namespace ketamux::discovery {

class Roll {
 public:
  // One that is known from elsewhere, unless an answer has had it.
  void presume(const Node& member);
  // For an answer that has members.
  void take(const LookupResult& result, net::Time now);
  [[nodiscard]] std::vector<Node> members() const;

 private:
  struct Entry {
    Node member;
    unsigned absences = 0;
    unsigned patience;  // the absences that remove it
    net::Time left_at;  // the last answer that lacked it while it was in
    [[nodiscard]] bool is_in() const { return absences < patience; }
  };
  // Shorter names first, so that node-10 follows node-9. Some rings depend on this order, so it must never change.
  using Key = std::pair<size_t, std::string>;

  Entry& entry_for(const Node& member);

  std::map<Key, Entry> entries_;
  uint64_t version_ = 0;
  unsigned older_answers_ = 0;
};

}  // namespace ketamux::discovery
