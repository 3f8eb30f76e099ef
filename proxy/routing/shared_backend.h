// The part of a backend that all threads share, and that outlasts snapshots.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "proxy/freshness/journal.h"
#include "proxy/net/loop.h"
#include "proxy/request/backend_counters.h"

namespace ketamux::routing {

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

  void report(std::function<void(Listener&)> news) {
    control_.post([weak = weak_from_this(), news = std::move(news)] {
      const auto self = weak.lock();
      if (self && self->listener != nullptr) news(*self->listener);
    });
  }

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

}  // namespace ketamux::routing
