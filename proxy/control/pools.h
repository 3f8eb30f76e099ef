// All pools of the process. This prepares each change of config or of servers, and hands it to the rollout when its
// rings are built and its new servers are ready. Failures are dealt with meanwhile as ever.
#pragma once

#include <set>

#include "proxy/control/rollout.h"

namespace ketamux::control {

class Pools {
 public:
  using Done = Rollout::Done;
  // Two, so that an ejection does not wait for the rings of a reload.
  struct Offloaders {
    base::Offloader& for_views;
    base::Offloader& for_reloads;
  };

  // What the `suspect` addresses hold counts as absent.
  Pools(net::ThreadContext& thread, net::Resolver& resolver, Offloaders offloaders, Events& events, ConfigPtr config,
        const std::vector<std::string>& suspect = {});

  // Each calls back when the workers route accordingly.
  void start(Done started);
  void reconfigure(ConfigPtr config, Done done);
  void set_drained(PoolControl& pool, std::string_view backend, bool drained, Done done);

  shared::SnapshotChannel& channel() { return rollout_.channel(); }
  // The config that the workers route by, its pools in its order, and one of them or null.
  [[nodiscard]] const conf::Config& config() const { return *rollout_.config(); }
  [[nodiscard]] const Rollout::PoolList& all() const { return rollout_.pools(); }
  [[nodiscard]] PoolControl* find(std::string_view name) const { return rollout_.find(name); }
  [[nodiscard]] std::vector<std::string> suspect_backends() const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void on_news();
  base::Task<> run();
  base::Task<> change_to(ConfigPtr next);
  base::Task<std::string> build_layouts(Rollout::Proposal& proposal);
  base::Task<> wait_until_decided(const Monitors& monitors, net::Time deadline);
  base::Task<> take_effect();
  [[nodiscard]] bool has_a_name_moved() const;
  [[nodiscard]] bool gains_a_listener(const conf::Config& next, size_t pool) const;
  [[nodiscard]] bool has_missed_nothing(const conf::Config& next, size_t pool) const;
  void remember(const conf::Config& config);

  MonitorContext context_;
  base::Offloader& ring_builder_;
  Events& events_;
  base::Signal has_news_;
  Rollout rollout_;
  // Since the start: each listener with its latest pool, which is empty for the routes; and each backend's address.
  std::map<std::string, std::string> listeners_;
  std::set<std::string> backends_;
  ConfigPtr wanted_;
  std::vector<Done> waiting_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
