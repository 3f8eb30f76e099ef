// Where one proxy runs: its file, its state folder, its own ways to the servers and the store, and one process after
// another.
#pragma once

#include <set>

#include "tests/simulation/model_client.h"
#include "tests/simulation/proxy_under_test.h"

namespace ketamux::simulation {

class Stage;

class Machine {
 public:
  Machine(Stage& stage, size_t its_number, ConfigPtr first_file);

  void start();
  // Its clients are to be gone or idle. It takes a while, and `stopped` is called afterwards.
  void stop(Task stopped);
  void crash(bool keeps_state);
  void pause(Duration span);
  // In a turn of the control thread, soon.
  void reload(ConfigPtr next, Task acknowledge);
  void in_control_turn(Task task) { control().run_at(control().now(), std::move(task)); }
  // Clients go to the workers in turn.
  ModelClient& add_client();

  [[nodiscard]] bool is_running() const { return is_running_; }
  [[nodiscard]] bool is_open() const { return is_running_ && proxy->has_started(); }
  [[nodiscard]] bool is_reloading() const { return reloads_under_way_ != 0; }
  [[nodiscard]] bool has_idle_clients() const;
  Thread& control() { return processes_.back().control; }
  std::deque<Thread>& workers() { return processes_.back().workers; }

  const size_t number;
  const std::string name;
  ConfigPtr file;
  std::array<Path, kServers> paths_to_servers;
  Path path_to_store;

 private:
  // They outlast the process, because sockets and timers refer to them.
  struct Threads {
    Threads(World& world, const Thread::Dialer& dialer, ModelResolver& dns)
        : control(world, dialer), resolver(dns, control) {}

    Thread control;
    std::deque<Thread> workers;
    ModelResolver::Stub resolver;
  };

  [[nodiscard]] ConfigPtr own_config() const;
  void end_workers();
  void end_process(bool is_crash);
  void note_mirrors();
  void lose_shadows();

  Stage& stage_;
  std::deque<Threads> processes_;
  std::vector<ModelClient*> clients_;
  std::set<size_t> mirrors_;  // the servers to which the process may have sent shadows
  std::string saved_;
  size_t reloads_under_way_ = 0;
  bool is_running_ = false;

 public:
  std::unique_ptr<ProxyUnderTest> proxy;  // null between processes; last, so that it ends first
};

}  // namespace ketamux::simulation
