#include "proxy/near/near_cache.h"

namespace ketamux::near {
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

// Stands between the pool and the caller of one read, to keep its reply. It ends with that read.
class NearCache::Fill final : public Caller, public base::ListNode {
 public:
  static Fill& make(NearCache& cache, Caller& caller, uint64_t writes) {
    return *new (cache.thread_.memory.take(footprint())) Fill(cache, caller, writes);
  }
  // Returns the caller.
  Caller& end() {
    Caller& caller = caller_;
    base::MemoryPool& memory = cache_.thread_.memory;
    this->~Fill();
    memory.give_back(this, footprint());
    return caller;
  }

 private:
  Fill(NearCache& cache, Caller& caller, uint64_t writes) : cache_(cache), caller_(caller), writes_(writes) {
    append_to(cache.fills_);
  }
  static size_t footprint() { return base::MemoryPool::size_for(sizeof(Fill)); }

  void on_reply(Request& request, const Reply& reply, net::Inbox& input) override {
    cache_.keep(request, reply, writes_);
    end().on_reply(request, reply, input);
  }
  void on_failure(Request& request, Failure failure) override { end().on_failure(request, failure); }
  void on_declined(Request& request) override { end().on_declined(request); }
  void on_moved(Request& request) override { end().on_moved(request); }
  bool drops(Request& request) override {
    const bool has_dropped = caller_.drops(request);
    if (has_dropped) end();
    return has_dropped;
  }
  bool has_room_for(Request& request, const Reply& start, size_t length) override {
    return caller_.has_room_for(request, start, length);
  }
  void on_detour(Request& request, size_t bytes) override { caller_.on_detour(request, bytes); }
  void on_aside(Request& request) override { caller_.on_aside(request); }
  [[nodiscard]] bool is_entangled(const Request& request) const override { return caller_.is_entangled(request); }
  [[nodiscard]] bool has_writes_on_detour() const override { return caller_.has_writes_on_detour(); }

  NearCache& cache_;
  Caller& caller_;
  uint64_t writes_;
};

NearCache::NearCache(net::ThreadContext& thread, stats::Counters<stats::Proxy>& counters, shared::WriteTally& tally,
                     Handler& pool)
    : thread_(thread), counters_(counters), tally_(tally), pool_(pool) {}

NearCache::~NearCache() {
  while (!fills_.is_alone()) static_cast<Fill&>(fills_.next()).end();
}

void NearCache::configure(const std::optional<conf::NearCache>& settings, size_t threads) {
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
  if (!may_hold(request)) return pool_.submit(request, caller);
  const bool is_hot = contents_->popularity.count(request.hash, request.arrived) >= kReadsOfHotKey;
  const uint64_t writes = tally_.of(request.hash);
  const Entry* const entry = contents_->shelf.find(request);
  if (entry == nullptr || entry->writes != writes || entry->expires <= thread_.loop.now())
    return pool_.submit(request, is_hot ? Fill::make(*this, caller, writes) : caller);
  if (caller.is_entangled(request)) return pool_.submit(request, caller);

  if (!caller.has_room_for(request, entry->reply, entry->reply.bytes().size())) return caller.on_declined(request);
  counters_.add(stats::Proxy::near_hits);
  request.floor = entry->floor;
  request.cas_offset = entry->cas_offset;
  net::Inbox nothing(thread_.memory, {});
  caller.on_reply(request, entry->reply, nothing);
}

void NearCache::keep(const Request& read, const Reply& reply, uint64_t writes) {
  if (!contents_ || writes != tally_.of(read.hash) || !can_be_kept(reply)) return;
  const net::Time expires = read.arrived + contents_->settings.ttl;
  const Entry* const known = contents_->shelf.find(read);
  if (expires <= thread_.loop.now() || (known != nullptr && known->writes == writes && known->expires >= expires))
    return;
  const bool was_empty = contents_->shelf.empty();
  if (!contents_->shelf.add(read, reply, writes, expires)) return;
  counters_.add(stats::Proxy::near_fills);
  if (was_empty) sweep_timer_->start(contents_->settings.ttl);
}

void NearCache::sweep() {
  contents_->shelf.drop_expired(thread_.loop.now());
  if (!contents_->shelf.empty()) sweep_timer_->start(contents_->settings.ttl);
}

}  // namespace ketamux::near
