#include "proxy/pool/item.h"

#include <algorithm>

#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

constexpr int64_t kForEver = INT32_MAX;
// Each memcached counts whole seconds by a clock of its own.
constexpr std::chrono::seconds kClockSlack(2);

// No copy outlives a delayed flush_all, which ends the original.
int64_t seconds_to_live(const protocol::Reply& reply, ViewKeeper& keeper) {
  int64_t seconds = protocol::parse_i32(reply.flag('t').value_or("")).value_or(0);
  if (seconds == -1) seconds = kForEver;
  const net::Time now = keeper.worker().thread.loop.now();
  const net::Time flush_due = keeper.state().flush_due;
  if (flush_due <= now - kClockSlack) return seconds;
  return std::min(seconds, std::chrono::floor<std::chrono::seconds>(flush_due - now - kClockSlack).count());
}

}  // namespace

Item::Item(KeyPlaces& places, const Call& fetch)
    : places_(places), value_(places.memory(), net::Buffer::Use::single_message) {
  const protocol::Reply& reply = fetch->reply;
  if (reply.code != protocol::Code::va) return;
  const int64_t seconds = seconds_to_live(reply, places.keeper());
  if (fetch->is_declined || seconds <= 0 || is_marked(reply) || is_placeholder(reply, places.key())) return;

  flags_ = reply.client_flags();
  exptime_ = seconds == kForEver ? 0 : protocol::time_in(seconds);
  value_.append_copy_of(fetch.bytes(), reply.line.size() + protocol::kCrlf.size());
}

Call Item::store_at(const Place& place, protocol::Verb verb, uint64_t token) const {
  return places_.store(place, {verb, value_.size() - protocol::kCrlf.size(), flags_, exptime_, token}, value_);
}

}  // namespace ketamux::pool
