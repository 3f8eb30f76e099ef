#include "proxy/pool/key_lock.h"

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::pool {

KeyLock::~KeyLock() {
  if (has_ticket_) keeper_.state().locks.remove(ticket_);
}

bool KeyLock::try_take(std::span<const ServerId> targets) {
  const std::string_view key = ticket_.key.text;
  const bool may_go = targets.empty() ? keeper_.may_write(key) : keeper_.may_copy_to(targets, key);
  return has_ticket_ = may_go && keeper_.state().locks.add(ticket_);
}

// The lock is not held while the key may not be written, since a flush_all from before the change may be waiting for
// it.
base::Task<bool> KeyLock::take() {
  if (try_take()) co_return true;
  net::Loop& loop = keeper_.worker().thread.loop;
  net::Alarm deadline(loop, longest_wait_for_key(keeper_.current()->settings));
  for (;;) {
    if (!keeper_.may_write(ticket_.key.text)) count(stats::Proxy::hand_over_waits);
    while (!keeper_.may_write(ticket_.key.text)) {
      if (deadline.is_raised()) co_return false;
      co_await first_of(keeper_.gate_moved(), deadline);
    }
    base::Signal granted(loop);
    const base::Alive alive;
    ticket_.on_grant = [&loop, raise = alive.guard([&granted] { granted.raise(); })] { loop.post(raise); };
    has_ticket_ = true;
    if (!keeper_.state().locks.add(ticket_)) {
      count(stats::Proxy::key_waits);
      co_await first_of(granted, deadline);
      if (!granted.is_raised()) co_return false;
    }
    if (keeper_.may_write(ticket_.key.text)) co_return true;
    keeper_.state().locks.remove(ticket_);
    has_ticket_ = false;
  }
}

}  // namespace ketamux::pool
