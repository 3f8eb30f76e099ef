// A client that pipelines commands, and checks that each gets its own reply, once and in order.
#pragma once

#include "tests/simulation/ledger.h"
#include "tests/simulation/model_server.h"

namespace ketamux::simulation {

class ModelClient final : public Peer {
 public:
  ModelClient(World& world, Ledger& ledger, size_t number, std::unique_ptr<net::Socket> socket)
      : Peer(std::move(socket)), world_(world), ledger_(ledger), number_(number) {}

  // One random command on some of `keys`.
  void act(const Words& keys);
  void set(const std::string& key) { store("set", key, false); }
  void get(const std::string& verb, const Words& keys);
  void flush_all();
  // Ends with a command that is answered, so that every noreply before it is known to be over.
  void end_batch();

  [[nodiscard]] size_t awaited() const { return awaited_.size(); }
  [[nodiscard]] size_t hits() const { return hits_; }

 private:
  struct Awaited {
    std::string verb;
    std::deque<Operation*> operations;
    bool silent = false;
  };

  void on_input() override;
  void on_end() override { require(false, "the proxy closed a client"); }
  Operation& begin(const std::string& verb, const std::string& key, bool silent);
  void store(const std::string& verb, const std::string& key, bool silent);
  void take_value(const Words& words, const std::string& value);
  void take_ending(const Words& words, const std::string& value);
  void see(const Operation& reader, const std::string& value);
  void pop();

  World& world_;
  Ledger& ledger_;
  size_t number_;
  std::deque<Awaited> awaited_;
  size_t hits_ = 0;
};

}  // namespace ketamux::simulation
