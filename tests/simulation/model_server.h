// A machine that runs a model memcached: its connections, and its ways of failing.
#pragma once

#include <list>

#include "tests/simulation/hold.h"
#include "tests/simulation/model_memcached.h"
#include "tests/simulation/network.h"
#include "tests/simulation/peer.h"

namespace ketamux::simulation {

class ModelServer {
 public:
  ModelServer(World& world, Network& network, Hold& hold, size_t number)
      : world_(world), network_(network), hold_(hold), number_(number), thread_(world) {}

  // Starts a new, empty memcached in place of the last.
  void start(const Personality& personality, uint64_t first_cas = 0, Duration age = {});
  net::Dialed accept(Thread& from, const Path& own_path);
  // What came by this path and has not been read yet is lost.
  void drop_connections_by(const Path& own_path);
  ItemStore& items() { return memcached_->items(); }

  // Starts one random fault, which ends by itself within `span`. True if the server may lose items in it.
  bool misbehave(Duration span, Hazards hazards);
  // Drops its connections and refuses new ones, but keeps its items.
  void go_away(Duration span);
  void come_back() { away_until_ = {}; }
  void lag(Duration latency, Duration span);
  void freeze(Duration span);
  // Each of its few steps rescues one item in `one_in`.
  void move_slab(Duration span, size_t one_in);

 private:
  class Connection final : public Peer {
   public:
    Connection(ModelServer& server, std::unique_ptr<net::Socket> socket, const Path& by)
        : Peer(std::move(socket)), own_path(by), server_(server) {}

    const Path& own_path;

   private:
    void on_input() override;
    bool serve_one();
    bool is_held();
    void garble(size_t reply_size, bool is_lookup);

    ModelServer& server_;
    size_t number_ = server_.connections_.size();
    std::vector<std::string_view> words_;
  };

  void restart(Hazards hazards);

  World& world_;
  Network& network_;
  Hold& hold_;
  size_t number_;
  Thread thread_;
  Path path_;
  std::list<Connection> connections_;
  std::shared_ptr<ModelMemcached> memcached_;
  Time away_until_;
  Time frozen_until_;
  Time babbles_until_;
};

}  // namespace ketamux::simulation
