// The proxy between its model clients and servers, with the checks that hold in every run, drawn or scripted.
#pragma once

#include "tests/simulation/model_client.h"
#include "tests/simulation/model_resolver.h"
#include "tests/simulation/model_server.h"
#include "tests/simulation/proxy_under_test.h"

namespace ketamux::simulation {

class Stage {
 public:
  // The proxy starts when the world next runs. Start the servers before that.
  Stage(World& its_world, const conf::Config& first_config);

  // Clients go to the workers in turn.
  ModelClient& add_client();
  // In a turn of the control thread, soon.
  void reload(conf::Config next, Task acknowledge = nullptr);
  [[nodiscard]] const conf::Config& config() const { return *config_; }

  // Each fails the run if it takes longer than `patience`.
  void await_replies(Duration patience = 5s);
  void await_reloads(Duration patience = 5s);
  void await_ejection(size_t backend, Duration patience = 5s);
  // Until the faults are over, and the proxy has got over them.
  void await_calm(Duration patience = 8s);

  // Sets or gets the keys, and waits for the replies. `read` returns the hits.
  void write(ModelClient& client, const Keys& keys);
  size_t read(ModelClient& client, const Keys& keys);
  Keys add_keys(const std::string& stem, size_t count);

  // From now on the workers' real heap is held to the limit too.
  void watch_heap() { watches_heap_ = true; }
  // The last checks, after which the clients are gone.
  void finish();

  World& world;
  Ledger ledger;
  Expectations expectations;
  Hold hold;
  Network network{world};
  Thread control_thread;
  std::deque<Thread> worker_threads;
  std::deque<ModelServer> servers;
  ModelResolver resolver{world, control_thread};

 private:
  // `obstacle` tells what is still in the way, or nothing.
  void await(Duration patience, Duration step, const std::function<std::string_view()>& obstacle);
  [[nodiscard]] std::string_view missing_reply() const;
  [[nodiscard]] std::string_view missing_acknowledgement() const;
  void check_memory();
  Thread::Dialer dialer();

  Path client_path_;
  Thread client_thread_{world};
  std::deque<ModelClient> clients_;
  ConfigPtr config_;
  size_t reloads_under_way_ = 0;
  bool watches_heap_ = false;
  size_t heap_before_;
  size_t peak_counted_ = 0;
  size_t peak_heap_ = 0;

 public:
  std::unique_ptr<ProxyUnderTest> proxy;  // last, so that it ends first
};

}  // namespace ketamux::simulation
