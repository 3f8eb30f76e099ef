// What passes between the control thread and the workers of a pool.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "conf/config.h"
#include "proxy/freshness/history.h"
#include "proxy/freshness/journal.h"
#include "proxy/net/loop.h"
#include "proxy/request/backend_counters.h"

namespace ketamux::routing {

// The part of a backend that all threads share, and that outlasts snapshots.
struct SharedBackend : std::enable_shared_from_this<SharedBackend> {
  // Hears the workers' news, on the control thread.
  class Listener {
   public:
    virtual void on_fault(const Fault& fault) = 0;
    virtual void on_journal_work() = 0;
    virtual void on_dial() = 0;

   protected:
    ~Listener() = default;
  };

  SharedBackend(size_t workers, std::shared_ptr<freshness::JournalBudget> budget, net::Loop& control)
      : counters(workers),
        journal(std::move(budget), [this] { report(&Listener::on_journal_work); }),
        control_(control) {}

  void report(std::function<void(Listener&)> news);

  // The sum over all workers of one counter of one of their tables.
  template <typename Name>
  [[nodiscard]] uint64_t total(stats::Counters<Name> BackendCounters::*table, Name name) const {
    uint64_t sum = 0;
    for (const BackendCounters& each : counters) sum += (each.*table).get(name);
    return sum;
  }

  std::vector<BackendCounters> counters;
  freshness::Journal journal;
  std::atomic<bool> answers_probes = false;
  Listener* listener = nullptr;  // the control thread's; null once the backend is removed

 private:
  net::Loop& control_;
};

// Immutable once published.
struct Snapshot {
  struct Backend {
    std::shared_ptr<SharedBackend> shared;
    std::optional<net::Endpoint> endpoint;
    bool up = true;

    bool operator==(const Backend&) const = default;
  };

  uint64_t version;
  std::shared_ptr<const conf::Config> config;
  freshness::History history;
  std::vector<Backend> backends;  // in the order of the config, as the ring numbers them
};

// Holds the newest snapshot. Workers look before they route, so a command that is sent after another was answered is
// never routed by an older ring.
class Board {
 public:
  // `on_adopted` is called on a worker's thread when it has taken up a snapshot.
  explicit Board(std::function<void()> on_adopted) : on_adopted_(std::move(on_adopted)) {}

  void publish(std::shared_ptr<const Snapshot> snapshot);
  // Whether no worker routes by an older snapshot any more.
  [[nodiscard]] bool is_adopted_by_all() const;

  // Returns the worker's number. `wake` is called on the control thread after each publication.
  size_t join(std::function<void()> wake);
  [[nodiscard]] std::shared_ptr<const Snapshot> newest() const;
  // Takes no lock.
  [[nodiscard]] uint64_t version() const { return version_.load(); }
  void adopted(size_t worker, uint64_t version);

 private:
  struct Member {
    std::function<void()> wake;
    uint64_t version;
  };

  std::function<void()> on_adopted_;
  std::atomic<uint64_t> version_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> newest_;
  std::vector<Member> workers_;
};

}  // namespace ketamux::routing
