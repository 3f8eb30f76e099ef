// A model of memcached, with the commands that the simulated clients and the proxy use, and its ways of failing.
#pragma once

#include <list>

#include "tests/simulation/network.h"

namespace ketamux::simulation {

using Words = std::vector<std::string>;
Words split(std::string_view line);

class ModelServer {
 public:
  ModelServer(World& world, size_t number) : world_(world), number_(number), thread_(world) {}

  net::Dialed accept(Thread& from);
  // Starts one fault, which ends by itself within `span`. True if the server loses its items in it.
  bool misbehave(Duration span);
  void die(Duration span);

 private:
  struct Item {
    std::string value;
    uint64_t cas;
  };
  class Connection final : public Peer {
   public:
    Connection(ModelServer& server, std::unique_ptr<net::Socket> socket) : Peer(std::move(socket)), server_(server) {}

   private:
    void on_input() override;
    void reply(const std::string& bytes, bool is_lookup);

    ModelServer& server_;
    size_t number_ = server_.connections_.size();
  };

  std::string run(const Words& words, const std::string& body);
  std::string retrieve(const Words& words);
  std::string store(const std::string& verb, const std::string& key, const std::string& body);
  std::string increment(const std::string& key);
  std::string run_meta(const Words& words, const std::string& body);
  void freeze(Duration span);

  World& world_;
  size_t number_;
  Thread thread_;
  Path path_;
  std::list<Connection> connections_;
  std::map<std::string, Item> items_;
  uint64_t last_cas_ = 0;
  Time dead_until_;
  Time frozen_until_;
  Time babbles_until_;
};

}  // namespace ketamux::simulation
