// Where one proxy runs: its file, its state folder, its own ways to the servers and the store, and one process after
// another.
#pragma once

#include <set>

#include "tests/simulation/model_client.h"
#include "tests/simulation/proxy_under_test.h"

namespace ketamux::simulation {

class Stage;

class Machine final : private control::Host {
 public:
  Machine(Stage& stage, size_t its_number, ConfigPtr first_file);

  void start();
  // Its clients are to be gone or idle. It takes a while, and `stopped` is called afterwards.
  void stop(Task stopped, bool keeps_state = true);
  // By a new process with the newest file, unless that fails. From the hand-over of the state until one of the two
  // processes has ended, the machine does not count as running.
  void take_over();
  // After a reboot, the next process cannot tell that this one has ended.
  void crash(bool keeps_state, bool reboots = false);
  void pause(Duration span);
  // In a turn of the control thread, soon.
  void reload(ConfigPtr next, Task acknowledge);
  void in_control_turn(Task task) { control().run_at(control().now(), std::move(task)); }
  // Clients go to the workers in turn.
  ModelClient& add_client();

  [[nodiscard]] bool is_running() const { return is_running_; }
  [[nodiscard]] bool is_open() const { return is_running_ && proxy->has_started(); }
  [[nodiscard]] bool is_being_taken_over() const { return is_pausing_; }
  [[nodiscard]] bool is_reloading() const { return reloads_under_way_ != 0; }
  [[nodiscard]] bool has_idle_clients() const;
  Thread& control() { return threads_->control; }
  std::deque<Thread>& workers() { return threads_->workers; }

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
    uint64_t seed = 0;
  };

  [[nodiscard]] uint64_t id() const override { return 1 + number + (boots_ << 8); }
  [[nodiscard]] bool has_ended(uint64_t process) const override { return !proxy || process != threads_->seed; }
  [[nodiscard]] ConfigPtr own_config() const;
  std::unique_ptr<ProxyUnderTest> launch(const ProxyUnderTest::Legacy& legacy);
  void hand_over(ProxyUnderTest::Legacy legacy);
  void give_way(ProxyUnderTest::Legacy legacy);
  void go_on();
  void end_workers();
  void end_process();
  void note_mirrors();
  void lose_shadows();

  Stage& stage_;
  std::deque<Threads> processes_;
  Threads* threads_ = nullptr;  // of `proxy`
  std::vector<ModelClient*> clients_;
  std::set<size_t> mirrors_;  // the servers to which the process may have sent shadows
  std::string saved_;
  size_t reloads_under_way_ = 0;
  uint64_t boots_ = 0;
  bool is_running_ = false;
  bool is_pausing_ = false;

 public:
  std::unique_ptr<ProxyUnderTest> proxy;  // null between processes; last, so that it ends first
};

}  // namespace ketamux::simulation
