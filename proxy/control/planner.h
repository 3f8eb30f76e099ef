// Makes the views, one at a time: wait until all have adopted the last, gather the news, read the floors that are
// needed, make the next view, and have it enacted. A lone proxy runs one, and in a fleet the leader does.
#pragma once

#include "proxy/base/offloader.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

// With every member up. If it `distrusts_all`, what they hold counts as absent.
void publish_first_view(Pools& pools, const ConfigPtr& config, bool distrusts_all);

// Those who have a say in the views and must adopt them: the workers of one process, or the members of a fleet.
class Consensus {
 public:
  // Ends when all have adopted the last view.
  virtual base::Task<> wait_until_adopted() = 0;
  // Whether judge() has changed its mind since the last call. If so, it has also raised the monitors' news.
  virtual bool take_news() = 0;
  // May overrule what this process's monitor has found.
  virtual void judge(const std::string& pool, const Monitor& monitor, ServerReport& report) = 0;
  // The endpoints to which a server's name leads now, or none if it has not moved.
  virtual std::vector<net::Endpoint> where_moved(const Monitor& monitor) = 0;
  // Ends when all have adopted this view.
  virtual base::Task<> enact(pool::View view) = 0;

 protected:
  ~Consensus() = default;
};

class Planner {
 public:
  using Done = std::function<void()>;
  // The pools of a new config, or of the same with other servers.
  struct Proposal {
    ConfigPtr config;
    std::vector<PoolServers> pools;
  };

  Planner(Pools& pools, Consensus& consensus, base::Offloader& offloader);

  void start() { tasks_.start(run()); }
  // Before, a change of a ring begins no warm-up.
  void begin_serving() { is_serving_ = true; }
  // Call it again only when the last is in effect.
  void propose(Proposal proposal);
  // Calls back when all have adopted a view that follows all that has happened so far.
  void when_in_effect(Done done);
  // Of the monitors that the next view may have under this name.
  void set_drained(std::string_view pool, std::string_view backend, bool drained);

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  struct Update {
    size_t index;                                // among the next config's pools
    std::shared_ptr<const pool::PoolView> view;  // the last, and then the next
    PoolReport report;
  };
  using Updates = std::vector<Update>;

  base::Task<> run();
  base::Task<> make_next_view();
  [[nodiscard]] bool has_news(const PoolControl& pool) const;
  PoolReport report_on(const PoolServers& next, const PoolControl* last);
  base::Task<> gather_reports(Updates& updates);
  base::Task<> make_views(Updates& updates);
  void set_warm_up_alarm();
  [[nodiscard]] const PoolServers& next_servers(size_t index) const;

  Pools& pools_;
  Consensus& consensus_;
  base::Offloader& offloader_;
  std::optional<Proposal> proposal_;
  std::optional<Proposal> taken_up_;  // while its view is made
  std::vector<Done> waiting_;
  bool is_serving_ = false;
  bool is_first_round_ = true;
  base::Broadcast::Listener has_news_;
  std::unique_ptr<net::Timer> warm_up_timer_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
