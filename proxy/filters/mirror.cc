#include "proxy/filters/mirror.h"

#include "proxy/filters/forward.h"
#include "proxy/stats/latency.h"

namespace ketamux::filters {
namespace {

// A longer one is thrown away as it arrives.
constexpr size_t kLongestValueRead = 1024;
// About the size of the coroutine that holds a shadow.
constexpr size_t kBytesPerShadow = 512;

enum class Outcome : uint8_t { error, miss, hit };

Outcome outcome_of(const protocol::Reply* reply) {
  if (reply == nullptr || reply->code == protocol::Code::error) return Outcome::error;
  return reply->is_miss() ? Outcome::miss : Outcome::hit;
}

}  // namespace

// The copy of a request, and its caller. It holds no shadow back, so on the slow path one may overtake another.
class Shadows::Shadow final : public Caller, public base::ListNode {
 public:
  Shadow(Shadows& owner, const Request& original)
      : number(owner.started_++),
        request(Request::make(owner.memory(), original.command(), original.hashed_key(), *this)),
        ended(owner.thread_.loop),
        owner_(owner),
        bytes_(kBytesPerShadow + request->footprint() + original.data.size()) {
    request->data.append_copy_of(original.data);
    request->arrived = original.arrived;
    owner.bytes_ += bytes_;
    append_to(owner.under_way_);
  }
  ~Shadow() {
    owner_.bytes_ -= bytes_ + request->slow_path_bytes;
    owner_.memory().discharge(request->slow_path_bytes);
    owner_.one_ended_.pulse();
  }

  [[nodiscard]] net::Duration age() const { return owner_.thread_.loop.now() - request->arrived; }

  const uint64_t number;
  const Request::Ptr request;
  base::Signal ended;
  Outcome outcome{};
  net::Duration wait{};

 private:
  void end(Outcome how) {
    outcome = how;
    wait = age();
    ended.raise();
  }
  void on_reply(Request& /*request*/, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    end(outcome_of(&reply));
  }
  void on_declined(Request& /*request*/) override { end(Outcome::hit); }
  void on_failure(Request& /*request*/, Failure /*failure*/) override { end(Outcome::error); }
  void on_moved(Request& /*request*/) override { end(Outcome::error); }
  bool has_room_for(Request& /*request*/, const protocol::Reply& /*start*/, size_t length) override {
    return length <= kLongestValueRead || !is_lookup(request->verb);
  }
  void on_slow_path(Request& /*request*/, size_t bytes) override {
    request->slow_path_bytes += static_cast<uint32_t>(bytes);
    owner_.bytes_ += bytes;
    owner_.memory().charge(bytes);
  }
  void on_aside(Request& /*request*/) override {}
  bool drops(Request& /*request*/) override { return false; }
  [[nodiscard]] bool has_conflict(const Request& /*request*/) const override { return true; }
  [[nodiscard]] bool has_writes_on_slow_path() const override { return false; }

  Shadows& owner_;
  const size_t bytes_;
};

// Shadows take a sixteenth of the memory at most, and none once clients begin to be slowed down.
bool Shadows::has_room_for(const Request& request) const {
  const size_t limit = memory().budget().limit;
  return bytes_ + request.data.size() <= limit / 16 / workers_ && memory().free() >= limit / 2;
}

base::Task<> Shadows::compare(Request& request, Caller& caller, Handler& pool, Handler& target,
                              MirrorCounters counters) {
  using enum stats::Mirror;
  Shadow shadow(*this, request);
  target.submit(*shadow.request, shadow);

  const Result result = co_await Forward(pool, request, caller);
  const Outcome outcome = outcome_of(result.reply());
  const net::Duration wait = shadow.age();
  result.pass_on();

  co_await shadow.ended.wait();
  if (shadow.outcome == Outcome::error) counters->add(errors);
  if (shadow.outcome == Outcome::error || outcome == Outcome::error) co_return;
  counters->add(pairs);
  counters->add(microseconds, stats::microseconds_in(shadow.wait));
  counters->add(main_microseconds, stats::microseconds_in(wait));
  if (!is_lookup(shadow.request->verb)) co_return;
  counters->add(shadow.outcome == Outcome::hit ? hits : misses);
  counters->add(outcome == Outcome::hit ? main_hits : main_misses);
}

base::Task<> Shadows::wait_for_all() {
  const uint64_t end = started_;
  while (!under_way_.is_alone() && static_cast<Shadow&>(under_way_.next()).number < end) co_await one_ended_.wait();
}

void MirrorFilter::configure(Handler& next, Handler& target, double share) {
  next_ = &next;
  target_ = &target;
  chosen_below_ = static_cast<uint64_t>(share * 0x1p32);
}

// The low bits of the hash choose, because the high ones say where on a ring the key is. A flush_all has no shadow.
void MirrorFilter::submit(Request& request, Caller& caller) {
  if (std::rotr(request.hash, 16) >= chosen_below_ || request.key().empty()) return next_->submit(request, caller);
  const bool has_room = shadows_.has_room_for(request);
  counters_->add(has_room ? stats::Mirror::requests : stats::Mirror::dropped);
  has_room ? shadows_.submit(request, caller, *next_, *target_, counters_) : next_->submit(request, caller);
}

}  // namespace ketamux::filters
