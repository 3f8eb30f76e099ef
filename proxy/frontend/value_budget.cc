#include "proxy/frontend/value_budget.h"

namespace ketamux::frontend {
namespace {

// Whether asking again later gives what the client should see.
bool can_repeat(const Request& lookup, const protocol::Reply& start) {
  if (lookup.verb == protocol::Verb::mg && start.flag('W')) return false;  // memcached hands out that token once
  if (lookup.time < 0) return false;                                       // it has expired the item
  for (const Request* later = lookup.next_of_requester; later != nullptr; later = later->next_of_requester) {
    if (later->writes() && is_about(later->hashed_key(), lookup)) return false;
  }
  return true;
}

}  // namespace

[[gnu::noinline]] void ValueBudget::revise_forecast(const Request& lookup, size_t length) {
  expect(length);
  bulky_in_a_row_ = length >= kBulkyBytes ? std::min(bulky_in_a_row_ + 1, kBulkyStreak) : 0;
  bulky_keys_.note(lookup.hash, length >= kBulkyBytes);
}

bool ValueBudget::may_refetch(HashedKey key) const {
  return bytes_expected() >= kAtRisk &&
         queue_.any_about(key, [](const Request& request) { return is_lookup(request.verb) && !request.done; });
}

[[gnu::noinline]] bool ValueBudget::may_overdraw(Request& lookup, const protocol::Reply& start, size_t length) const {
  const bool repeatable = can_repeat(lookup, start);
  if ((queue_.is_awaited_now(lookup) || !repeatable) && allowance::admits(memory(), length)) return true;
  lookup.deferred_bytes = repeatable ? static_cast<uint32_t>(length) : 0;
  return false;
}

bool ValueBudget::defer(Request& lookup) {
  if (lookup.deferred_bytes == 0) return false;
  lookup.is_deferred = true;
  ++deferred_;
  if (!lookup.is_ordered()) return true;
  for (Request* later = lookup.next_of_requester; later != nullptr; later = later->next_of_requester) {
    if (later->is_ordered() && is_about(lookup.hashed_key(), *later)) later->follows_deferred = true;
  }
  return true;
}

bool ValueBudget::prepare_repeat(Request& lookup, const protocol::Reply& reply) {
  if (!is_lookup(lookup.verb) || !can_repeat(lookup, reply)) return false;
  lookup.deferred_bytes = std::max(static_cast<uint32_t>(reply.body.size()), 1U);
  return true;
}

Request& ValueBudget::first_deferred() const {
  Request* request = queue_.front();
  while (!request->is_deferred) request = request->next_of_requester;
  return *request;
}

bool ValueBudget::has_room_to_refetch(const Request& first) const {
  if (queue_.is_awaited_now(first)) return allowance::admits(memory(), first.deferred_bytes);
  size_t planned = queue_.output().size();
  for (const Request* each = queue_.front(); each != first.next_of_requester; each = each->next_of_requester)
    planned += each->done ? each->held_bytes : std::max<size_t>(each->deferred_bytes, expected_);
  return planned <= allowance::window(memory()) &&
         allowance::may_keep(memory(), queue_.bytes_held(), first.deferred_bytes);
}

void ValueBudget::end_deferral(Request& lookup) {
  lookup.is_deferred = lookup.follows_deferred = false;
  lookup.deferred_bytes = 0;
  lookup.floor = lookup.cas_offset = 0;
  --deferred_;
}

}  // namespace ketamux::frontend
