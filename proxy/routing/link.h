// One worker's way to one backend. It makes sure that the backend serves nothing stale, and that every write which the
// backend does not confirm is in its journal before the client hears of it.
//
//   the key is     a read              set, delete        add, incr, touch, ...
//   current        goes                goes               goes
//   under a floor  goes, CAS checked   goes               settles: a leftover is dropped first
//   stale          settles: the key is deleted first
//   in doubt       fails               goes               fails
#pragma once

#include <list>

#include "proxy/backend/errands.h"
#include "proxy/routing/abandoned.h"

namespace ketamux::routing {

class Link final : private backend::Connection::Observer {
 public:
  // The ring may change while a request settles, so it is routed anew afterwards.
  class Rerouter {
   public:
    // Takes up the newest snapshot, and returns its version.
    virtual uint64_t refresh() = 0;
    virtual void reroute(Request& request) = 0;

   protected:
    ~Rerouter() = default;
  };

  Link(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedBackend> shared, Rerouter& router);

  void adopt(const Snapshot& snapshot, size_t backend);
  // The backend has left the pool. It still answers what it owes.
  void retire();
  [[nodiscard]] bool is_idle() const {
    return connection_.exchange().awaited() + connection_.exchange().unsent() == 0 && abandoned_.empty();
  }
  [[nodiscard]] const SharedBackend* shared() const { return shared_.get(); }
  [[nodiscard]] std::optional<Failure> send(Request& request, freshness::Floor floor);
  [[nodiscard]] std::optional<Failure> send_flush(Request& request);
  // Notes a write that this backend should have had.
  void missed(const Request& request);
  void abort() { connection_.abort(Failure::backend_down); }

 private:
  void on_dial() override;
  void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override;

  [[nodiscard]] std::optional<Failure> refusal(const Request& request) const;
  void doubt_writes(const std::function<bool(std::string_view)>& has_left);
  void submit(Request& request);
  void delete_stale(Request& request, freshness::Journal::Stamp stamp);
  void refuse_in_doubt(Request& request);
  Failure turn_down(const Request& request, Failure failure);
  void fail(Request& request, Failure failure);
  void drop_leftover(Request& request, freshness::Floor floor);
  void settle(Request& request, const protocol::Command& errand, std::function<void(const protocol::Reply&)> next);

  net::ThreadContext& thread_;
  std::shared_ptr<SharedBackend> shared_;
  BackendCounters& counters_;
  Rerouter& router_;
  backend::Connection connection_;
  backend::Errands errands_;
  std::list<std::optional<Abandoned>> abandoned_;
  uint64_t version_ = 0;
  bool up_ = true;
};

}  // namespace ketamux::routing
