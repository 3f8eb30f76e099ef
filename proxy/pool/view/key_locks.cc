#include "proxy/pool/view/key_locks.h"

#include <utility>

namespace ketamux::pool {
namespace {

using Claim = KeyLocks::Claim;

// The link that leads to `claim`, or the null one at the end.
Claim*& link_to(Claim*& list, const Claim* claim) {
  Claim** link = &list;
  while (*link != nullptr && *link != claim) link = &(*link)->next;
  return *link;
}

Claim* first_for(Claim* list, ring::HashedKey key) {
  while (list != nullptr && list->key != key) list = list->next;
  return list;
}

}  // namespace

bool KeyLocks::add(Claim& claim) {
  const std::lock_guard lock(mutex_);
  if (outside_ == nullptr && may_line_up(claim)) return line_up(claim);
  if (claim.on_grant) link_to(outside_, nullptr) = &claim;
  return false;
}

bool KeyLocks::line_up(Claim& claim) {
  const bool is_first = first_for(list_of(claim), claim.key) == nullptr;
  if (!is_first && !claim.on_grant) return false;
  link_to(list_of(claim), nullptr) = &claim;
  ++lined_up_;
  are_all_locked_ = claim.key.text.empty();
  return is_first;
}

void KeyLocks::remove(Claim& claim) {
  const std::lock_guard lock(mutex_);
  const bool is_holder = first_for(list_of(claim), claim.key) == &claim;
  if (Claim*& link = link_to(list_of(claim), &claim); link != nullptr) {
    link = std::exchange(claim.next, nullptr);
    --lined_up_;
    are_all_locked_ = false;
    if (Claim* const heir = is_holder ? first_for(link, claim.key) : nullptr) heir->on_grant();
  } else {
    link_to(outside_, &claim) = std::exchange(claim.next, nullptr);
  }
  while (outside_ != nullptr && may_line_up(*outside_)) {
    Claim& next = *outside_;
    outside_ = std::exchange(next.next, nullptr);
    if (line_up(next)) next.on_grant();
  }
}

}  // namespace ketamux::pool
