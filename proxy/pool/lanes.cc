#include "proxy/pool/lanes.h"

#include "proxy/base/pooled.h"
#include "proxy/pool/handler.h"

namespace ketamux::pool {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostLanes = 4;
// On a fast wire the value is through by then, and nothing is asked for twice.
constexpr auto kRescueAfter = 1ms;
// After a rescued read was itself bulky, and so crossed the wire twice.
constexpr auto kRescuePause = 1s;

// A write on the slow path counts on its client's earlier requests being ahead of it on the main lane.
bool can_step_aside(const backend::Exchange& exchange) {
  bool can = true;
  exchange.for_each([&](const Request& request) {
    can = can && (request.caller == nullptr || request.is_on_slow_path || !request.caller->has_writes_on_slow_path());
  });
  return can;
}

}  // namespace

Lanes::Lanes(net::ThreadContext& thread, BackendCounters& counters, backend::Connection::Observer& observer)
    : thread_(thread), counters_(counters), observer_(observer) {}

void Lanes::configure(const backend::Connection::Settings& settings) {
  settings_ = settings;
  for (Lane& lane : lanes_) lane.connection.configure(settings);
}

bool Lanes::is_idle() const {
  return std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.connection.is_idle(); });
}

// If surprises have taken all lanes, it shares one with them.
[[gnu::noinline]] Lanes::Lane& Lanes::bulk_lane() {
  if (bulk_ == nullptr) bulk_ = find_idle_lane();
  if (bulk_ == nullptr) bulk_ = &*std::ranges::find_if(lanes_, [this](const Lane& lane) { return &lane != main_; });
  return *bulk_;
}

Lanes::Lane* Lanes::find_idle_lane() {
  for (Lane& lane : lanes_) {
    if (&lane != main_ && &lane != bulk_ && lane.connection.is_idle()) return &lane;
  }
  if (lanes_.size() == kMostLanes) return nullptr;
  lanes_.emplace_back(*this).connection.configure(settings_);
  return &lanes_.back();
}

void Lanes::on_bulky_reply(Lane& lane) {
  const backend::Exchange& exchange = lane.connection.exchange();
  if (&lane != main_) return;
  if (exchange.oldest().is_sent_again) no_rescue_until_ = thread_.loop.now() + kRescuePause;
  Lane* const next = find_idle_lane();
  if (next == nullptr || !can_step_aside(exchange)) return;
  main_ = next;
  exchange.for_each([](Request& request) {
    if (request.caller != nullptr) request.caller->on_aside(request);
  });
  if (thread_.loop.now() < no_rescue_until_ || exchange.awaited() + exchange.unsent() == 1) return;
  lane.blocker = exchange.oldest().caller;
  if (!rescue_timer_) rescue_timer_ = thread_.loop.make_timer([this] { rescue_reads(); });
  rescue_timer_->start(kRescueAfter);
}

void Lanes::rescue_reads() {
  base::PooledVector<Request*> reads(thread_.memory);
  for (Lane& lane : lanes_) {
    const std::optional<const Caller*> blocker = std::exchange(lane.blocker, std::nullopt);
    if (!blocker || &lane == main_ || lane.connection.exchange().awaited() == 0) continue;
    const HashedKey arriving = lane.connection.exchange().oldest().hashed_key();
    const auto is_stuck = [&](const Request& read) {
      return read.caller != *blocker && !read.is_bulky && !read.is_sent_again && read.hashed_key() != arriving &&
             !read.caller->has_conflict(read);
    };
    lane.connection.take_back(is_stuck, [&](Request& read, backend::Call left_behind) {
      left_behind.request().is_housekeeping = true;
      reads.push_back(&read);
    });
  }
  for (Request* const read : reads) {
    read->is_sent_again = true;
    counters_.counters.add(stats::Backend::rescued_reads);
    main_->connection.submit(*read);
  }
}

}  // namespace ketamux::pool
