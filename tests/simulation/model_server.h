// A machine that runs a model memcached: its connections, and its ways of failing.
#pragma once

#include <list>

#include "tests/simulation/hold.h"
#include "tests/simulation/model_memcached.h"
#include "tests/simulation/network.h"
#include "tests/simulation/peer.h"

namespace ketamux::simulation {

class Witness;

class ModelServer final : private ItemStore::Watcher {
 public:
  ModelServer(World& world, Network& network, Holds& holds, Witness& witness, size_t number)
      : world_(world), network_(network), holds_(holds), witness_(witness), number_(number), thread_(world) {}

  // Starts a new, empty memcached in place of the last.
  void start(const Personality& personality, Duration age = {});
  net::Dialed accept(Thread& from, const Path& own_path);
  // What came by this path and has not been read yet is lost.
  void drop_connections_by(const Path& own_path);
  ItemStore& items() { return memcached_->items(); }
  [[nodiscard]] const Personality& personality() const { return memcached_->personality(); }

  // The last moment, which may lie ahead, at which a request with this timeout can fail by its fault.
  [[nodiscard]] Time failing_until(Duration timeout) const;
  // The last at which it can give an item a new CAS unasked.
  [[nodiscard]] Time renumbering_until() const { return renumbering_until_; }
  [[nodiscard]] Duration latency() const { return path_.latency; }

  // Starts one random fault, which ends by itself within `span`. True if the server may lose items in it.
  bool misbehave(Duration span, Hazards hazards);
  // Drops its connections and refuses new ones, but keeps its items.
  void go_away(Duration span);
  void come_back() { away_until_ = std::min(away_until_, world_.now()); }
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
  void fail_until(Time end) { failing_until_ = std::max(failing_until_, end); }
  void on_stored(std::string_view key, std::string_view body) override;
  void on_evicted(std::string_view key) override;
  void on_renumbered(std::string_view key) override;

  World& world_;
  Network& network_;
  Holds& holds_;
  Witness& witness_;
  size_t number_;
  Thread thread_;
  Path path_;
  std::list<Connection> connections_;
  std::shared_ptr<ModelMemcached> memcached_;
  Time away_until_;
  Time frozen_until_;
  Time babbles_until_;
  Time failing_until_;
  Time renumbering_until_;
  Time held_since_;
  Time held_until_;
};

}  // namespace ketamux::simulation
