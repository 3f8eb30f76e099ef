#include "proxy/control/health/health.h"

#include <doctest/doctest.h>

namespace ketamux::control {
namespace {

Fault during(int first_second, int last_second) {
  const std::chrono::steady_clock::time_point start;
  return {Failure::timeout, "", start + std::chrono::seconds(first_second), start + std::chrono::seconds(last_second)};
}

// Each begins after the last has ended.
Fault next_fault() {
  static int second = 0;
  second += 2;
  return during(second, second + 1);
}

TEST_CASE("only an unbroken run of failed probes ejects, and only an unbroken run of answers rejoins") {
  Health health({.failures = 3, .successes = 2});
  std::string states;
  for (const char probe : std::string_view("--+---+-++")) {
    probe == '+' ? health.probe_answered() : health.probe_failed(next_fault(), 0);
    states += health.is_up() ? 'u' : 'd';
  }
  CHECK(states == "uuuuuddddu");
}

TEST_CASE("answered requests end a run of failed ones, and answered probes do not") {
  Health health({.failures = 2});
  health.traffic_failed(next_fault(), 10);
  health.traffic_failed(next_fault(), 11);
  CHECK(health.is_up());
  health.probe_answered();
  health.traffic_failed(next_fault(), 11);
  CHECK_FALSE(health.is_up());
}

TEST_CASE("failed requests from before an answered one do not add to a failed probe") {
  Health health({.failures = 2});
  health.traffic_failed(next_fault(), 10);
  health.probe_failed(next_fault(), 11);
  CHECK(health.is_up());
}

TEST_CASE("failures that overlap in time count once") {
  Health health({.failures = 2});
  health.traffic_failed(during(10, 20), 0);
  health.traffic_failed(during(10, 20), 0);
  health.traffic_failed(during(15, 25), 0);
  health.probe_failed(during(19, 29), 0);
  CHECK(health.is_up());
  health.traffic_failed(during(20, 30), 0);
  CHECK_FALSE(health.is_up());
}

TEST_CASE("a backend that keeps failing after its return stays out longer each time, up to a cap") {
  for (const auto fail : {&Health::traffic_failed, &Health::probe_failed}) {
    Health health({.failures = 1, .successes = 2});
    health.probe_answered();
    const auto probes_to_rejoin = [&] {
      (health.*fail)(next_fault(), 0);
      int probes = 0;
      for (; !health.is_up(); ++probes) health.probe_answered();
      return probes;
    };
    for (const int expected : {2, 4, 8, 16, 32, 64, 64}) CHECK(probes_to_rejoin() == expected);
    for (int i = 0; i < 64; ++i) health.probe_answered();
    CHECK(probes_to_rejoin() == 2);
  }
}

}  // namespace
}  // namespace ketamux::control
