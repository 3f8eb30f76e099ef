#include "proxy/shared/key_locks.h"

#include <algorithm>

namespace ketamux::shared {

bool KeyLocks::add(Claim& claim) {
  const std::lock_guard lock(mutex_);
  if (outside_.empty() && may_line_up(claim.key)) return line_up(claim);
  if (claim.on_grant) outside_.push_back(&claim);
  return false;
}

bool KeyLocks::line_up(Claim& claim) {
  const auto [line, is_first] = lines_.try_emplace(std::string(claim.key));
  if (is_first || claim.on_grant) line->second.push_back(&claim);
  return is_first;
}

void KeyLocks::remove(Claim& claim) {
  const std::lock_guard lock(mutex_);
  const auto line = lines_.find(std::string(claim.key));
  const bool is_holder = line != lines_.end() && line->second.front() == &claim;
  if (line == lines_.end() || line->second.remove(&claim) == 0) {
    outside_.erase(std::ranges::find(outside_, &claim));
  } else if (line->second.empty()) {
    lines_.erase(line);
  } else if (is_holder) {
    line->second.front()->on_grant();
  }
  for (; !outside_.empty() && may_line_up(outside_.front()->key); outside_.pop_front()) {
    if (line_up(*outside_.front())) outside_.front()->on_grant();
  }
}

}  // namespace ketamux::shared
