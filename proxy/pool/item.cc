#include "proxy/pool/item.h"

#include <algorithm>

#include "proxy/protocol/cas.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

using std::chrono::floor;
using std::chrono::seconds;

constexpr int64_t kForEver = INT64_MAX;
// Each memcached counts whole seconds by a clock of its own.
constexpr seconds kFlushSlack(2);

int32_t exptime_of(const Request& set) { return protocol::parse_i32(exptime_in(set.command())).value_or(0); }

}  // namespace

// Only the primary knows how far away a date is by its clock.
bool Item::is_told_by(const Request& write) {
  return write.effect == protocol::Effect::overwrites &&
         (!is_storage(write.verb) || exptime_of(write) <= protocol::kLongestDelay);
}

void Item::take_from(const Request& write) {
  if (!is_storage(write.verb)) return;
  const int32_t exptime = exptime_of(write);
  exists_ = exptime >= 0;
  seconds_ = exptime == 0 ? kForEver : exptime;
  flags_ = protocol::parse_u32(client_flags_in(write.command())).value_or(0);
  value_.append_copy_of(write.data);
}

void Item::take_from(const Call& fetch) {
  const protocol::Reply& reply = fetch->reply;
  is_placeholder_ = protocol::is_placeholder(reply, places_.key());
  exists_ = reply.code == protocol::Code::va && !is_placeholder_;
  is_dropped_ = !fetch->is_accepted();
  if (!fetch->is_hit() || is_marked(reply) || is_placeholder_) return;
  seconds_ = protocol::parse_i32(reply.flag('t').value_or("")).value_or(0);
  if (seconds_ == -1) seconds_ = kForEver;
  flags_ = reply.client_flags();
  value_.append_copy_of(fetch.bytes(), reply.line.size() + protocol::kCrlf.size());
}

// No follower's item outlives the primary's, whose clock may tick a moment after it was read, nor a delayed flush_all.
int64_t Item::seconds_left() const {
  const net::Time now = places_.now();
  const int64_t left = seconds_ == kForEver ? kForEver : seconds_ - 1 - floor<seconds>(now - asked_).count();
  const net::Time flush_due = places_.keeper().state().flush_due;
  if (flush_due <= now - kFlushSlack) return left;
  return std::min(left, floor<seconds>(flush_due - now - kFlushSlack).count());
}

Call Item::store_at(const Place& follower, uint64_t cas) const {
  const int64_t left = seconds_left();
  const protocol::Store store{.verb = cas == 0 ? protocol::Verb::set : protocol::Verb::cas,
                              .size = value_.size() - protocol::kCrlf.size(),
                              .flags = flags_,
                              .exptime = left == kForEver ? 0 : protocol::time_in(std::max<int64_t>(left, 1)),
                              .cas = cas};
  return places_.store(follower, store, value_);
}

}  // namespace ketamux::pool
