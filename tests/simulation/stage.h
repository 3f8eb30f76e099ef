// The proxies between their model clients and servers, with the checks that hold in every run, drawn or scripted.
#pragma once

#include "tests/simulation/machine.h"
#include "tests/simulation/model_server.h"
#include "tests/simulation/witness.h"

namespace ketamux::simulation {

class Stage {
 public:
  // The proxies start when the world next runs. Start the servers before that. With a fleet in the config, there may be
  // several.
  Stage(World& its_world, const conf::Config& first_config, size_t proxies = 1);
  ~Stage() { network.tear_down(); }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  // Clients go to the proxies that are open, in turn. Null if there is none.
  ModelClient* add_client();
  // Of every proxy, at once. `acknowledge` is the first one's.
  void reload(conf::Config next, const Task& acknowledge = nullptr);
  // The newest, which each machine is to get.
  [[nodiscard]] const conf::Config& config() const { return *config_; }
  ConfigPtr set_config(conf::Config next);

  // Each fails the run if it takes longer than `patience`.
  void await_start(Duration patience = 5s);
  void await_replies(Duration patience = 5s);
  void await_reloads(Duration patience = 5s);
  // Until the copier, if there is one, has ended all warm-ups.
  void await_moves();
  // Writes the keys and then changes the ring 5 to 14 times, so that old items are renewed and old rings folded.
  void age(const Keys& keys);
  [[nodiscard]] bool is_to_age() const;
  void await_ejection(size_t backend, Duration patience = 5s);
  // Until the faults are over, and the proxies have got over them. Then the copies of each key must agree.
  void await_calm(Duration patience = 8s);
  // `obstacle` tells what is still in the way, or nothing.
  void await(Duration patience, Duration step, const std::function<std::string_view()>& obstacle);

  // Sets or gets the keys, and waits for the replies. `read` returns the hits.
  void write(ModelClient& client, const Keys& keys);
  size_t read(ModelClient& client, const Keys& keys);
  Keys add_keys(const std::string& stem, size_t count);

  // After the faults. Whatever they have left behind, an outage with no writes must cost no item that is stored now.
  // That is not promised with a tiny journal or an unreliable CAS, so it then does nothing.
  void audit_outage(size_t server, const Keys& keys);

  // From now on the workers' real heap is held to the limit too.
  void watch_heap() { watches_heap_ = true; }
  // The last checks, after which the clients are gone.
  void finish();

  // For the machines. The socket is the worker's.
  std::pair<ModelClient&, std::unique_ptr<net::Socket>> connect_client(Thread& worker, const Machine& machine);
  void check_memory(const ProxyUnderTest& proxy);
  // The proxy still has its end of this client's connection.
  [[nodiscard]] bool is_still_served(size_t client) const { return !*were_let_go_[client]; }

  World& world;
  Ledger ledger{world};
  Expectations expectations;
  Witness witness{*this};
  Holds holds;
  Network network{world};
  std::deque<ModelServer> servers;
  ModelResolver resolver{world};
  ModelStore store{world};

 private:
  [[nodiscard]] std::string_view missing_reply() const;
  [[nodiscard]] std::string_view missing_acknowledgement() const;
  [[nodiscard]] std::string_view unfinished_recovery() const;

  Path client_path_;
  Thread client_thread_{world};
  std::deque<ModelClient> clients_;
  std::vector<const bool*> were_let_go_;
  ConfigPtr config_;
  bool watches_heap_ = false;
  size_t heap_before_;
  size_t peak_counted_ = 0;
  size_t peak_heap_ = 0;

 public:
  std::deque<Machine> machines;  // last, so that they end first
};

}  // namespace ketamux::simulation
