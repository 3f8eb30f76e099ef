// A DNS in which each name leads to one of a few servers of its own, so that two names never lead to one.
#pragma once

#include <bitset>

#include "proxy/net/resolver.h"
#include "tests/simulation/thread.h"

namespace ketamux::simulation {

// Servers are numbered: first those with a fixed address, then those of each name.
constexpr size_t kFixedServers = 8;
constexpr size_t kNames = 2;
constexpr size_t kServersOfName = 3;
constexpr size_t kServers = kFixedServers + kNames * kServersOfName;
using ServerSet = std::bitset<kServers>;

constexpr size_t server_of_name(size_t name, size_t choice) { return kFixedServers + name * kServersOfName + choice; }
inline std::string host_name(size_t name) { return "cache" + std::to_string(name); }
inline size_t name_number(std::string_view host) { return host.back() - '0'; }
inline std::string fixed_address(size_t server) { return "/" + std::to_string(server); }
size_t server_at(const net::Endpoint& endpoint);

class ModelResolver {
 public:
  // One process's way to it, which answers in turns of `thread`.
  class Stub final : public net::Resolver {
   public:
    Stub(ModelResolver& dns, Thread& thread) : dns_(dns), thread_(thread) {}
    void resolve(const std::string& host, uint16_t port, Callback callback) override {
      dns_.resolve(host, port, thread_, std::move(callback));
    }

   private:
    ModelResolver& dns_;
    Thread& thread_;
  };

  explicit ModelResolver(World& world) : world_(world) {}

  void point(size_t name, size_t choice);
  [[nodiscard]] size_t server_for(size_t name) const { return server_of_name(name, choices_[name]); }
  // Meanwhile answers are late, and some are failures.
  void falter(Duration span) { falters_until_ = world_.disturb_until(world_.now() + span); }

 private:
  void resolve(const std::string& host, uint16_t port, Thread& thread, net::Resolver::Callback callback);

  World& world_;
  std::array<size_t, kNames> choices_{};
  Time falters_until_;
};

}  // namespace ketamux::simulation
