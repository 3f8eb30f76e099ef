#include "tests/simulation/lifetimes.h"

#include <algorithm>

namespace ketamux::simulation {
namespace {

constexpr auto kTick = 1s;
constexpr auto kFollowersLead = 2s;

// Whether `test` holds for one of the operations that can have been the last to give the item a lifetime.
bool any_last_lifetime(const Operation& origin, const Operation& finder, const auto& test) {
  const auto& touches = origin.key->touches;
  const auto is_outdated = [&](const Operation& giver) {
    return std::any_of(touches.rbegin(), touches.rend(), [&](const Operation* touch) {
      return touch->result == Result::done && precedes(giver, *touch) && precedes(*touch, finder);
    });
  };
  const auto fits = [&](const Operation* touch) {
    const bool may_have_run = touch->result != Result::absent && touch->result != Result::refused;
    return may_have_run && touch->id != finder.id && !precedes(*touch, origin) && !precedes(finder, *touch) &&
           test(*touch) && !is_outdated(*touch);
  };
  return (test(origin) && !is_outdated(origin)) || std::any_of(touches.rbegin(), touches.rend(), fits);
}

// Each promotion hands on a follower's lead.
Duration longest_lead(const Key& key, Time from, Time to) {
  const auto is_promotion = [&](const Trouble& each) {
    return (each.allows & Trouble::promotion) != 0 && each.from <= to && each.to >= from;
  };
  return kFollowersLead * std::ranges::count_if(key.troubles, is_promotion);
}

// How long a copy that was made between these times may outlive an item that lives so long: a tick, and the fill's
// delay. A date is read by each server's own clock, which adds two ticks.
Duration longest_overrun(const Key& key, Time from, Time to, Duration lifetime) {
  Duration overrun = lifetime > kLongestRelativeLifetime * 1s ? 3 * kTick : kTick;
  for (const Trouble& each : key.troubles) {
    if ((each.allows & Trouble::delay) != 0 && each.from <= to && each.to >= from)
      overrun += std::min(each.to, to) - std::max(each.from, from);
  }
  return overrun;
}

Time earliest_end(const Operation& giver, const Operation& finder) {
  const Duration slack = giver.lifetime > kLongestRelativeLifetime ? 2 * kTick : kTick;
  return giver.sent + *giver.lifetime * 1s - slack - longest_lead(*giver.key, giver.sent, finder.ended);
}

Time latest_end(const Operation& giver, const Operation& finder) {
  const Duration lifetime = *giver.lifetime * 1s;
  return std::min(giver.settled, finder.ended) + lifetime +
         longest_overrun(*giver.key, giver.sent, finder.ended, lifetime);
}

}  // namespace

Time latest_end_of_copy(const Operation& origin, Time end, Time now) {
  return end + longest_lead(*origin.key, origin.sent, now) + longest_overrun(*origin.key, origin.sent, now, end - now);
}

bool may_have_expired(const Operation& origin, const Operation& finder) {
  return any_last_lifetime(origin, finder, [&](const Operation& giver) {
    return giver.lifetime != 0 && earliest_end(giver, finder) <= finder.ended;
  });
}

bool may_be_alive(const Operation& origin, const Operation& finder) {
  return any_last_lifetime(origin, finder, [&](const Operation& giver) {
    const std::optional<int> left = finder.lifetime_left;
    if (giver.lifetime == 0 || left == -1) return giver.lifetime == 0 && left.value_or(-1) == -1;
    if (!left) return finder.sent <= latest_end(giver, finder);
    return finder.sent + *left * 1s - kTick <= latest_end(giver, finder) &&
           finder.ended + *left * 1s >= earliest_end(giver, finder) - kFollowersLead;
  });
}

}  // namespace ketamux::simulation
