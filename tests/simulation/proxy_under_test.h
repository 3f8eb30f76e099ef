// The real workers and control code on simulated threads. No other file here knows the proxy's insides.
#pragma once

#include "conf/config.h"
#include "proxy/net/resolver.h"
#include "tests/simulation/thread.h"

namespace ketamux::simulation {

using ConfigPtr = std::shared_ptr<const conf::Config>;

class ProxyUnderTest {
 public:
  // How many changes of the ring in a row a warm-up covers.
  static const size_t kMostWarmUps;

  // It starts in the next turn of `control`. There is one thread for each worker.
  ProxyUnderTest(const ConfigPtr& config, Thread& control, std::deque<Thread>& threads, net::Resolver& resolver);
  ~ProxyUnderTest();

  void serve(size_t worker, std::unique_ptr<net::Socket> client);

  // For turns of the control thread. Only backends of the first pool are drained.
  void reload(ConfigPtr config, Task acknowledge);
  void set_drained(const std::string& backend, bool drained);
  void end_all_drains();

  [[nodiscard]] size_t clients() const;
  [[nodiscard]] size_t bytes_in_use() const;
  // Of the first pool.
  [[nodiscard]] bool has_ejected(size_t backend) const;
  // What it has yet to do to get over all faults, or nothing.
  [[nodiscard]] std::string_view unfinished_recovery() const;
  // Counts its ejections, overflows, refetches and copies.
  void report_to(World& world) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ketamux::simulation
