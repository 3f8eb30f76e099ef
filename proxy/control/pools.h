// All pools of the process, and the change from one config to the next.
#pragma once

#include <set>

#include "proxy/control/announcements.h"
#include "proxy/control/pool_controller.h"
#include "proxy/routing/task.h"

namespace ketamux::control {

class Pools {
 public:
  using Done = PoolController::Done;
  using ConfigPtr = PoolController::ConfigPtr;

  Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, ConfigPtr config);

  // Each calls back when the workers route by the newest config. What the `suspect` addresses hold counts as absent.
  void start(std::vector<std::string> suspect, Done started);
  void reconfigure(ConfigPtr config, Done done);

  routing::Bell& bell() { return bell_; }
  routing::Board<routing::Directory>& board() { return board_; }
  // The config that the workers route by, its pools in its order, and one of them or null.
  [[nodiscard]] const conf::Config& config() const { return *config_; }
  [[nodiscard]] std::vector<PoolController*> all() const;
  [[nodiscard]] PoolController* find(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> suspect_backends() const;

 private:
  routing::Task run(std::vector<std::string> suspect);
  routing::Task change_to(ConfigPtr next);
  routing::Task adoption();
  void publish();
  [[nodiscard]] bool gains_a_listener(const conf::Config& next, size_t pool) const;
  [[nodiscard]] bool has_missed_nothing(const conf::Config& next, size_t pool) const;
  void remember(const conf::Config& config);
  [[nodiscard]] Layouts layouts() const;

  routing::Bell bell_;
  RemovedServers removed_;
  PoolContext context_;
  routing::Board<routing::Directory> board_;
  ConfigPtr config_;
  std::map<std::string, std::unique_ptr<PoolController>, std::less<>> controllers_;
  // Since the start: each listener with its latest pool, which is empty for the routes; and each backend's address.
  std::map<std::string, std::string> listeners_;
  std::set<std::string> backends_;
  ConfigPtr wanted_;
  std::vector<Done> waiting_;
  std::optional<routing::Signal> news_;  // of an adoption, or of a config that is wanted
  std::optional<routing::Task> task_;
};

}  // namespace ketamux::control
