#include "proxy/control/health.h"

#include <doctest/doctest.h>

namespace ketamux::control {
namespace {

TEST_CASE("only an unbroken run of failed probes ejects, and only an unbroken run of answers rejoins") {
  Health health({.failures = 3, .successes = 2});
  std::string states;
  for (const char probe : std::string_view("--+---+-++")) {
    probe == '+' ? health.probe_answered() : health.probe_failed(0);
    states += health.is_up() ? 'u' : 'd';
  }
  CHECK(states == "uuuuuddddu");
}

TEST_CASE("answered requests end a run of failed ones, and answered probes do not") {
  Health health({.failures = 2});
  health.traffic_failed(10);
  health.traffic_failed(11);
  CHECK(health.is_up());
  health.probe_answered();
  health.traffic_failed(11);
  CHECK_FALSE(health.is_up());
}

TEST_CASE("failed requests from before an answered one do not add to a failed probe") {
  Health health({.failures = 2});
  health.traffic_failed(10);
  health.probe_failed(11);
  CHECK(health.is_up());
}

TEST_CASE("a backend that fails only real traffic stays out longer each time, up to a cap") {
  Health health({.failures = 1, .successes = 2});
  const auto probes_to_rejoin = [&] {
    health.traffic_failed(0);
    int probes = 0;
    for (; !health.is_up(); ++probes) health.probe_answered();
    return probes;
  };
  for (const int expected : {2, 4, 8, 16, 32, 64, 64}) CHECK(probes_to_rejoin() == expected);
  for (int i = 0; i < 64; ++i) health.probe_answered();
  CHECK(probes_to_rejoin() == 2);
}

}  // namespace
}  // namespace ketamux::control
