#include "proxy/pool/key_lock.h"

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::pool {

KeyLock::~KeyLock() {
  if (is_claimed_) keeper_.state().locks.remove(claim_);
}

bool KeyLock::try_take() {
  return is_claimed_ = keeper_.may_write(claim_.key.text) && keeper_.state().locks.add(claim_);
}

// The lock is not held while the key may not be written, since a flush_all from before the change may be waiting for
// it.
base::Task<bool> KeyLock::take() {
  if (try_take()) co_return true;
  net::Loop& loop = keeper_.worker().thread.loop;
  net::Alarm deadline(loop, longest_wait_for_key(keeper_.current()->settings));
  for (;;) {
    if (!keeper_.may_write(claim_.key.text)) count(stats::Proxy::hand_over_waits);
    while (!keeper_.may_write(claim_.key.text)) {
      if (deadline.is_raised()) co_return false;
      co_await first_of(keeper_.gate_moved(), deadline);
    }
    base::Signal granted(loop);
    const base::Alive alive;
    claim_.on_grant = [&loop, raise = alive.guard([&granted] { granted.raise(); })] { loop.post(raise); };
    is_claimed_ = true;
    if (!keeper_.state().locks.add(claim_)) {
      count(stats::Proxy::key_waits);
      co_await first_of(granted, deadline);
      if (!granted.is_raised()) co_return false;
    }
    if (keeper_.may_write(claim_.key.text)) co_return true;
    keeper_.state().locks.remove(claim_);
    is_claimed_ = false;
  }
}

}  // namespace ketamux::pool
