#include "proxy/discovery/roll.h"

#include "conf/config.h"

namespace ketamux::discovery {
namespace {

constexpr unsigned kFirstPatience = 3;
constexpr unsigned kMostPatience = 192;
// One that comes back within this time is waited for twice as long the next time.
constexpr std::chrono::hours kMemory(1);

}  // namespace

Roll::Entry& Roll::entry_for(const Member& member) {
  const std::string name = member.identity.text();
  return entries_.try_emplace({name.size(), name}, Entry{member, 0, kFirstPatience}).first->second;
}

void Roll::presume(const Member& member) { entry_for(member); }

void Roll::take(const Finding& finding, net::Time now) {
  // An older list is from a node that lags, unless it lasts: then the cluster has been made anew.
  if (finding.version < version_ && ++older_answers_ < kFirstPatience) return;
  version_ = finding.version;
  older_answers_ = 0;

  std::map<Entry*, const Member*> present;
  for (const Member& member : finding.members) present[&entry_for(member)] = &member;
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

std::vector<Member> Roll::members() const {
  std::vector<Member> all;
  for (const auto& [key, entry] : entries_) {
    if (entry.is_in()) all.push_back(entry.member);
  }
  return all;
}

}  // namespace ketamux::discovery
