// The real workers and control code on simulated threads. Only this and routing.h know the proxy's insides.
#pragma once

#include "conf/config.h"
#include "proxy/control/notices/host.h"
#include "proxy/frontend/client_state.h"
#include "tests/simulation/model_resolver.h"
#include "tests/simulation/model_store.h"
#include "tests/simulation/routing.h"

namespace ketamux::simulation {

using ConfigPtr = std::shared_ptr<const conf::Config>;

class ProxyUnderTest {
 public:
  // How many changes of the ring in a row a warm-up covers.
  static const size_t kMostWarmUps;

  struct Surroundings {
    Thread& control;
    std::deque<Thread>& workers;
    net::Resolver& resolver;
    ModelStore& store;
    const Path& path_to_store;
    std::string name;
    const control::Host& host;
    uint64_t seed;
    std::function<void(const pool::View& view)> on_view;
  };

  // What an earlier one has left.
  struct Legacy {
    std::string state;  // or empty
    bool is_takeover = false;
    std::string cleared_keys;
    std::vector<frontend::ClientState> clients;
  };

  // It starts in the next turn of the control thread.
  ProxyUnderTest(const ConfigPtr& config, const Surroundings& surroundings, const Legacy& legacy);
  ~ProxyUnderTest();

  [[nodiscard]] bool has_started() const;
  void serve(size_t worker, std::unique_ptr<net::Socket> client, const frontend::ClientState& state = {"/proxy"});

  // For turns of the control thread. Only backends of the first pool are drained.
  void reload(ConfigPtr config, Task acknowledge);
  void set_drained(const std::string& backend, bool drained);
  void end_all_drains();
  // The first step of a takeover. `done` gets nothing if it does not come to rest. It stays paused until go_on().
  void pause(std::function<void(std::optional<Legacy>)> done);
  void go_on();
  // For these two, the workers' threads must have ended. `done` gets what it saves.
  void close_connections();
  void stop(std::function<void(std::string saved)> done);
  // What its state folder would say if it were killed now.
  [[nodiscard]] std::string saved_at_crash() const;

  [[nodiscard]] const pool::View& view() const;
  [[nodiscard]] size_t clients() const;
  [[nodiscard]] bool is_idle() const;
  base::MemoryBudget& memory();
  [[nodiscard]] size_t bytes_in_use() const;
  // Of the first pool.
  [[nodiscard]] bool has_ejected(size_t backend) const;
  [[nodiscard]] bool is_warming_up() const;
  [[nodiscard]] bool has_drains() const;
  [[nodiscard]] bool has_doubts() const;
  [[nodiscard]] bool is_serving() const;
  // Of any pool.
  [[nodiscard]] bool has_disputes() const;
  [[nodiscard]] bool is_alone() const;
  // Changes when it has forgotten a ring at the cost of items, as its log then says.
  [[nodiscard]] uint64_t forgotten_up_to() const;
  // It serves, and all of its workers have the same view.
  [[nodiscard]] bool is_settled() const;
  // Those at which it hides items: by a journal, or since it alone cannot reach them. Or has, since the last call.
  ServerSet servers_behind();
  // It routes by its own file.
  [[nodiscard]] bool has_its_layout() const;
  // What it has yet to do to get over all faults, or nothing.
  [[nodiscard]] std::string_view unfinished_recovery() const;
  // Counts its ejections, overflows, refetches and copies.
  void report_to(World& world) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::map<uint64_t, uint64_t> journal_changes_;  // by server id: at the last servers_behind()
};

}  // namespace ketamux::simulation
