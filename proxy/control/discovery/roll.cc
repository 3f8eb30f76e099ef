#include "proxy/control/discovery/roll.h"

#include "conf/config.h"

namespace ketamux::discovery {
namespace {

constexpr unsigned kFirstPatience = 3;
constexpr unsigned kMostPatience = 192;
// One that comes back within this time is waited for twice as long the next time.
constexpr std::chrono::hours kMemory(1);

}  // namespace

Roll::Entry& Roll::entry_for(const Node& member) {
  const std::string name = member.identity.text();
  return entries_.try_emplace({name.size(), name}, Entry{member, 0, kFirstPatience}).first->second;
}

void Roll::presume(const Node& member) { entry_for(member); }

void Roll::take(const LookupResult& result, net::Time now) {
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

std::vector<Node> Roll::members() const {
  std::vector<Node> all;
  for (const auto& [key, entry] : entries_) {
    if (entry.is_in()) all.push_back(entry.member);
  }
  return all;
}

}  // namespace ketamux::discovery
