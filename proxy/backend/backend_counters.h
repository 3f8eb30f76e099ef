// What is counted of one backend's requests.
#pragma once

#include "proxy/backend/failure.h"
#include "proxy/protocol/stats_reply.h"
#include "proxy/stats/latency.h"

namespace ketamux {

constexpr auto describe(Failure /*table*/) {
  std::array<stats::Description, kFailures.size()> table{};
  for (size_t i = 0; i < table.size(); ++i) table[i] = {kFailures[i].name, kFailures[i].reason};
  return table;
}

// One thread's share.
struct BackendCounters {
  void count_failure(Failure failure) {
    counters.add(stats::Backend::errors);
    failures.add(failure);
  }

  [[gnu::cold]] void count_refusal(std::string_view line) {
    using enum stats::Refusal;
    const auto says = [line](std::string_view words) { return line.find(words) != std::string_view::npos; };
    counters.add(stats::Backend::errors);
    refusals.add(says("too large")     ? too_large
                 : says("memory")      ? out_of_memory
                 : says("non-numeric") ? not_a_number
                                       : other);
  }

  stats::Counters<stats::Backend> counters;
  stats::Counters<stats::Refusal> refusals;
  stats::Counters<Failure> failures;
  stats::Counters<stats::Latency> latency;
  std::atomic<protocol::ServerProcess> last_reached;  // by a new connection; the control thread takes it
};

}  // namespace ketamux
