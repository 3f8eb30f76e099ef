#include "proxy/pool/view/key_locks.h"

#include <utility>

namespace ketamux::pool {
namespace {

using Ticket = KeyLocks::Ticket;

// The link that leads to `ticket`, or the null one at the end.
Ticket*& link_to(Ticket*& list, const Ticket* ticket) {
  Ticket** link = &list;
  while (*link != nullptr && *link != ticket) link = &(*link)->next;
  return *link;
}

Ticket* first_for(Ticket* list, ring::HashedKey key) {
  while (list != nullptr && list->key != key) list = list->next;
  return list;
}

}  // namespace

bool KeyLocks::add(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  if (outside_ == nullptr && may_line_up(ticket)) return line_up(ticket);
  if (ticket.on_grant) link_to(outside_, nullptr) = &ticket;
  return false;
}

bool KeyLocks::line_up(Ticket& ticket) {
  const bool is_first = first_for(list_of(ticket), ticket.key) == nullptr;
  if (!is_first && !ticket.on_grant) return false;
  link_to(list_of(ticket), nullptr) = &ticket;
  ++lined_up_;
  are_all_locked_ = ticket.key.text.empty();
  return is_first;
}

void KeyLocks::remove(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  const bool is_holder = first_for(list_of(ticket), ticket.key) == &ticket;
  if (Ticket*& link = link_to(list_of(ticket), &ticket); link != nullptr) {
    link = std::exchange(ticket.next, nullptr);
    --lined_up_;
    are_all_locked_ = false;
    if (Ticket* const heir = is_holder ? first_for(link, ticket.key) : nullptr) heir->on_grant();
  } else {
    link_to(outside_, &ticket) = std::exchange(ticket.next, nullptr);
  }
  while (outside_ != nullptr && may_line_up(*outside_)) {
    Ticket& next = *outside_;
    outside_ = std::exchange(next.next, nullptr);
    if (line_up(next)) next.on_grant();
  }
}

}  // namespace ketamux::pool
