// Makes the views, one at a time: gather the news, go on from the newest ring of the proxies with the same file, make
// the next view, and have it enacted.
#pragma once

#include "proxy/control/publisher.h"

namespace ketamux::control {

// With every member up. No request goes by it, since it has no permit.
void publish_first_view(Pools& pools, const ConfigPtr& config);

class Planner {
 public:
  using Done = std::function<void()>;
  // The pools of a new config, or of the same with other servers.
  struct Proposal {
    ConfigPtr config;
    std::vector<PoolServers> pools;
  };

  Planner(Pools& pools, Publisher& publisher, base::Offloader& offloader);

  // It may be called again.
  void start();
  // Before, a change of a ring begins no warm-up.
  void begin_serving() { is_serving_ = true; }
  [[nodiscard]] bool is_serving() const { return is_serving_; }
  // Servers that are not in the pool, and that the first view may take as sources if other proxies have them so.
  void offer_sources(const std::string& pool, Monitors monitors) { offered_[pool] = std::move(monitors); }
  // Call it again only when the last is in effect.
  void propose(Proposal proposal);
  // Calls back when the workers have adopted a view that follows all that has happened so far.
  void when_in_effect(Done done);
  // Of the servers that the next view may have under this name.
  void set_drained(std::string_view pool, std::string_view backend, bool drained);

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  struct Update {
    size_t index;  // among the next config's pools
    std::shared_ptr<const pool::PoolView> last;
    PoolReport report;
    notices::Id file = 0;
    std::optional<notices::Ring> base;
    // These are set if the base is another proxy's.
    std::shared_ptr<Translator> translator;
    notices::Blobs blobs;
    std::shared_ptr<pool::PoolView> next;
  };
  using Updates = std::vector<Update>;

  base::Task<> run();
  base::Task<bool> make_next_view(int tries);
  [[nodiscard]] bool has_news(const PoolControl& pool) const;
  PoolReport report_on(size_t index, const pool::PoolView* last);
  Update prepare(size_t index, std::shared_ptr<const pool::PoolView> last);
  base::Task<> make_views(Updates& updates);
  void set_warm_up_alarm();
  [[nodiscard]] const PoolServers& next_servers(size_t index) const;

  Pools& pools_;
  Publisher& publisher_;
  base::Offloader& offloader_;
  std::optional<Proposal> proposal_;
  std::optional<Proposal> taken_up_;  // while its view is made
  std::map<std::string, Monitors> offered_;
  std::vector<Done> waiting_;
  bool is_serving_ = false;
  base::Broadcast::Listener has_news_;
  std::unique_ptr<net::Timer> warm_up_timer_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
