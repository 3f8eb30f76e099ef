// What all threads share of one server. It outlasts views, and the server's time in the pool.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "proxy/backend/backend_counters.h"
#include "proxy/base/alive.h"
#include "proxy/freshness/journal.h"
#include "proxy/freshness/renumberings.h"
#include "proxy/net/loop.h"
#include "proxy/stats/server_figures.h"

namespace ketamux::pool {

class Server {
 public:
  // Hears the workers' news, on the control thread.
  class Watcher {
   public:
    virtual void on_fault(const Fault& fault) = 0;
    virtual void on_journal_work() = 0;
    virtual void on_connected() = 0;
    // A write waits for it to leave the ring, since other proxies could not know what it has missed.
    virtual void on_holding_up(Failure failure) = 0;

   protected:
    ~Watcher() = default;
  };
  using News = std::function<void(Watcher&)>;

  // `alive` is the watcher's.
  Server(size_t workers, std::shared_ptr<freshness::JournalBudget> budget, net::Loop& control, Watcher& watcher,
         const base::Alive& alive)
      : counters(workers),
        journal(std::move(budget), [this] { report(&Watcher::on_journal_work); }),
        control_(control),
        tell_(alive.guard([&watcher](const News& news) { news(watcher); })) {}

  // From any thread.
  void report(News news) {
    control_.post([tell = tell_, news = std::move(news)] { tell(news); });
  }

  // The sum over all workers of one counter of one of their tables.
  template <typename Name>
  [[nodiscard]] uint64_t total(stats::Counters<Name> BackendCounters::*table, Name name) const {
    uint64_t sum = 0;
    for (const BackendCounters& each : counters) sum += (each.*table).get(name);
    return sum;
  }

  std::vector<BackendCounters> counters;  // each worker writes its own
  freshness::Journal journal;             // any thread writes
  std::atomic<net::Time> flush_joined{};  // the delayed flush_all that a worker has journalled for it as it joined
  // The control thread writes these.
  freshness::Renumberings renumberings;
  stats::LatestServerFigures own_figures;
  std::atomic<bool> answers_probes = false;
  std::atomic<bool> is_silent = false;                         // its last probe timed out
  std::atomic<Failure> probe_failure = Failure::backend_down;  // of the last that failed
  std::atomic<bool> is_unreachable = false;    // for this proxy, while the view has it in service for the others' sake
  std::atomic<bool> stays_in_service = false;  // that has lasted, so no write waits for an ejection

 private:
  net::Loop& control_;
  std::function<void(const News&)> tell_;
};

}  // namespace ketamux::pool
