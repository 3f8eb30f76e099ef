#include "proxy/pool/hedging.h"

namespace ketamux::pool {
namespace {

using namespace std::chrono_literals;

constexpr net::Duration kLeastPatience = 2ms;
// Far longer than a busy server keeps anybody waiting, because giving up on one can cost a hit.
constexpr net::Duration kStall = 50ms;
// What a quiet time can save up: enough for all the reads that a busy thread has in flight when a server freezes.
constexpr uint64_t kMostHedgesAtOnce = 4096;
// Bulky values come in bursts, with gaps between them.
constexpr int kBulkyPatienceFactor = 4;

// One late reply is put down to chance.
net::Duration time_to_avoid(uint32_t times_overdue) {
  return times_overdue < 2 ? 0ms : std::min<net::Duration>(10ms * (1 << std::min(times_overdue - 2, 7U)), 1s);
}

}  // namespace

Hedging::Hedging(net::Loop& loop, OnOverdue on_overdue)
    : loop_(loop), on_overdue_(std::move(on_overdue)), timer_(loop.make_timer([this] { check_all(); })) {}

void Hedging::configure(const conf::Pool& pool) {
  is_on_ = pool.hedge.is_on && pool.ring.replicas > 1;
  fixed_patience_ = pool.hedge.after;
  timeout_ = pool.timeout;
  if (is_timer_due_) timer_->start({});
}

bool Hedging::spend(Link& late) {
  if (credit_ < kReadsPerHedge) return false;
  credit_ -= kReadsPerHedge;
  late.count(stats::Backend::hedged_reads);
  return true;
}

// The median is that of the whole pool, so that a server which is always slow stays so.
net::Duration Hedging::patience() const {
  return fixed_patience_.value_or(std::max(std::min(4 * median_, timeout_ / 4), kLeastPatience));
}

void Hedging::learn(net::Duration round_trip) {
  median_ = std::max<net::Duration>(round_trip > median_ ? median_ * 9 / 8 : median_ * 8 / 9, 50us);
}

[[gnu::noinline]] void Hedging::begin_watching(Pace& pace) {
  pace.append_to(watched_);
  if (!std::exchange(is_timer_due_, true)) timer_->start(patience() / 2);
}

void Hedging::check_all() {
  credit_ = std::min(credit_, kMostHedgesAtOnce * kReadsPerHedge);
  base::ListNode due;
  while (!watched_.is_alone()) watched_.next().append_to(due);
  while (!due.is_alone()) {
    auto& pace = static_cast<Pace&>(due.next());
    pace.append_to(watched_);
    check(pace);
    if (!is_on_ || (!pace.is_avoided && pace.link.lanes().is_idle())) pace.unlink();
  }
  is_timer_due_ = !watched_.is_alone();
  if (is_timer_due_) timer_->start(patience() / 2);
}

void Hedging::check(Pace& pace) {
  Lanes& lanes = pace.link.lanes();
  if (const std::optional<net::Duration> round_trip = lanes.main().take_round_trip()) {
    if (*round_trip < patience()) pace.times_overdue = 0;
    if (*round_trip < kStall) pace.is_stalled = false;
    learn(*round_trip);
  }
  const auto is_overdue = [&](const backend::Connection& lane) {
    return is_on_ &&
           (&lane == &lanes.main() ? lane.wait() >= patience() : lane.silence() >= kBulkyPatienceFactor * patience());
  };
  const bool was_overdue = std::exchange(pace.is_overdue, false);
  lanes.for_each([&](const backend::Connection& lane) { pace.is_overdue = pace.is_overdue || is_overdue(lane); });
  if (pace.is_overdue) {
    if (!was_overdue) ++pace.times_overdue;
    pace.is_stalled = pace.is_stalled || lanes.main().wait() >= kStall;
    pace.avoided_until = loop_.now() + time_to_avoid(pace.times_overdue);
  }
  pace.is_avoided = pace.is_overdue || (is_on_ && pace.times_overdue != 0 && loop_.now() < pace.avoided_until);
  if (!pace.is_overdue) return;
  pace.chance_to_hedge.pulse();
  lanes.for_each([&](backend::Connection& lane) {
    if (credit_ >= kReadsPerHedge && is_overdue(lane)) on_overdue_(pace.link, lane);
  });
}

}  // namespace ketamux::pool
