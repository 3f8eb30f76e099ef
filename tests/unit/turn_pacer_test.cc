#include "proxy/net/turn_pacer.h"

#include <doctest/doctest.h>

namespace ketamux::net {
namespace {

using std::chrono::microseconds;

constexpr microseconds kSpan(10'000);

Traffic traffic_with(Duration queueing, Duration::rep client_sends = 5000, Duration::rep requests = 5000) {
  Traffic traffic{.client_sends = client_sends, .backend_requests = requests};
  for (int i = 0; i < 200; ++i) traffic.note_queueing(queueing);
  return traffic;
}

Duration period_when_busy(const Traffic& traffic) { return TurnPacer::period_for(traffic, kSpan, kSpan, false); }

TEST_CASE("a thread pauses only while it is busy, requests queue at the backends, and a pause would gather some") {
  CHECK(period_when_busy(traffic_with(microseconds(600))) == microseconds(450));
  CHECK(period_when_busy(traffic_with(microseconds(50'000))) == microseconds(1000));
  CHECK(period_when_busy(traffic_with(microseconds(25))) == Duration());
  CHECK(period_when_busy(traffic_with(microseconds(600), 30)) == Duration());
  CHECK(period_when_busy(traffic_with(microseconds(600), 160, 160)) == Duration());
  CHECK(period_when_busy({.client_sends = 500}) == Duration());
  CHECK(TurnPacer::period_for(traffic_with(microseconds(600)), kSpan, kSpan / 4, false) == Duration());
}

TEST_CASE("few requests are enough for a pause if their replies are large") {
  Traffic traffic = traffic_with(microseconds(600), 160, 160);
  traffic.backend_bytes = traffic.backend_requests * 100'000;
  CHECK(period_when_busy(traffic) == microseconds(450));
}

TEST_CASE("one backend's stall hardly slows the others") {
  Traffic traffic = traffic_with({});
  traffic.note_queueing(std::chrono::seconds(1));
  CHECK(period_when_busy(traffic) <= microseconds(30));
}

TEST_CASE("pauses end within fifteen reviews once they are the only cause of the queueing") {
  Duration period = microseconds(1000);
  for (int i = 0; i < 15; ++i) period = TurnPacer::period_for(traffic_with(period), kSpan, kSpan, true);
  CHECK(period == Duration());
}

}  // namespace
}  // namespace ketamux::net
