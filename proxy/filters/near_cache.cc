#include "proxy/filters/near_cache.h"

#include "proxy/filters/forward.h"

namespace ketamux::filters {
namespace {

using protocol::Code;
using protocol::Reply;

// Counts halve with each `ttl`, so this takes four reads within one, or three in each.
constexpr uint32_t kReadsOfHotKey = 4;

// An item that is stale or being recached has another answer for the next reader.
bool can_be_kept(const Reply& reply) {
  return reply.code == Code::value ||
         (reply.code == Code::va && !reply.flag('W') && !reply.flag('X') && !reply.flag('Z'));
}

}  // namespace

NearCache::NearCache(net::ThreadContext& thread, stats::Counters<stats::Proxy>& counters, pool::WriteTally& tally)
    : thread_(thread), counters_(counters), tally_(tally) {}

void NearCache::configure(const std::optional<conf::NearCache>& settings, size_t threads, Handler& next) {
  next_ = &next;
  if (contents_ && settings == contents_->settings) return;
  contents_.reset();
  sweep_timer_.reset();
  if (!settings) return;
  tally_.begin_counting();
  contents_ = std::make_unique<Contents>(*settings, *this, threads);
  sweep_timer_ = thread_.loop.make_timer([this] { sweep(); });
}

// A text client that asks for a token is about to use it, and needs the newest. A binary one gets one unasked.
bool NearCache::may_hold(const Request& request) const {
  return request.reading == (request.binary.is_set ? protocol::Reading::token : protocol::Reading::value) &&
         contents_->settings.covers(request.key());
}

[[gnu::flatten]] void NearCache::submit(Request& request, Caller& caller) {
  if (!may_hold(request)) return next_->submit(request, caller);
  const bool is_hot = contents_->popularity.count(request.hash, request.arrived) >= kReadsOfHotKey;
  const uint64_t writes = tally_.of(request.hash);
  const ReplyStore::Entry* const entry = contents_->replies.find(request);
  if (entry == nullptr || entry->writes != writes || entry->expires <= thread_.loop.now())
    return is_hot ? fills_.start(fill(request, caller, writes)) : next_->submit(request, caller);
  if (caller.has_conflict(request)) return next_->submit(request, caller);

  if (!caller.has_room_for(request, entry->reply, entry->reply.bytes().size())) return caller.on_declined(request);
  counters_.add(stats::Proxy::near_hits);
  request.floor = entry->floor;
  request.cas_offset = entry->cas_offset;
  net::Inbox nothing(thread_.memory, {});
  caller.on_reply(request, entry->reply, nothing);
}

base::Task<> NearCache::fill(Request& read, Caller& caller, uint64_t writes) {
  const Result result = co_await Forward(*next_, read, caller);
  if (result.reply() != nullptr) keep(read, *result.reply(), writes);
  result.pass_on();
}

void NearCache::keep(const Request& read, const Reply& reply, uint64_t writes) {
  if (!contents_ || writes != tally_.of(read.hash) || !can_be_kept(reply)) return;
  const net::Time expires = read.arrived + contents_->settings.ttl;
  const ReplyStore::Entry* const known = contents_->replies.find(read);
  if (expires <= thread_.loop.now() || (known != nullptr && known->writes == writes && known->expires >= expires))
    return;
  const bool was_empty = contents_->replies.empty();
  if (!contents_->replies.add(read, reply, writes, expires)) return;
  counters_.add(stats::Proxy::near_fills);
  if (was_empty) sweep_timer_->start(contents_->settings.ttl);
}

void NearCache::sweep() {
  contents_->replies.drop_expired(thread_.loop.now());
  if (!contents_->replies.empty()) sweep_timer_->start(contents_->settings.ttl);
}

}  // namespace ketamux::filters
