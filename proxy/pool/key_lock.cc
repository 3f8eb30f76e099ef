#include "proxy/pool/key_lock.h"

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::pool {

KeyLock::~KeyLock() {
  if (is_claimed_) keeper_.state().locks.remove(claim_);
}

bool KeyLock::try_take() {
  return is_claimed_ = keeper_.writes_may_go().is_raised() && keeper_.state().locks.add(claim_);
}

base::Task<bool> KeyLock::take() {
  if (try_take()) co_return true;
  net::Loop& loop = keeper_.worker().thread.loop;
  net::Alarm deadline(loop, longest_wait_for_key(keeper_.current()->settings));
  base::Signal granted(loop);
  const base::Alive alive;
  claim_.on_grant = [&loop, raise = alive.guard([&granted] { granted.raise(); })] { loop.post(raise); };
  is_claimed_ = true;
  if (!keeper_.state().locks.add(claim_)) {
    count(stats::Proxy::key_waits);
    co_await first_of(granted, deadline);
    if (!granted.is_raised()) co_return false;
  }
  base::Signal& may_go = keeper_.writes_may_go();
  if (!may_go.is_raised()) count(stats::Proxy::hand_over_waits);
  while (!may_go.is_raised() && !deadline.is_raised()) co_await first_of(may_go, deadline);
  co_return may_go.is_raised();
}

}  // namespace ketamux::pool
