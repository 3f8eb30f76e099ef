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
#include "proxy/routing/snapshot.h"

namespace ketamux::routing {

class Link final : private backend::Connection::Observer {
 public:
  // Takes up the pool's newest snapshot, and returns its version. The ring may change while a request settles.
  using Refresher = std::function<uint64_t()>;

  Link(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedBackend> shared, Refresher refresh);

  void adopt(const Snapshot& snapshot, size_t backend);
  // A write in flight for a key that has left this backend could land after newer writes, and after the delete or the
  // floor that should cover those. So it is in doubt until a command behind it is answered.
  void doubt_writes(const std::function<bool(const Request&)>& has_left);
  // False if no write is in flight. Otherwise `over` is called when they have all ended.
  bool await_writes(std::function<void()> over);
  [[nodiscard]] bool is_idle() const {
    return connection_.exchange().awaited() + connection_.exchange().unsent() == 0 && abandoned_.empty();
  }
  [[nodiscard]] const SharedBackend* shared() const { return shared_.get(); }
  [[nodiscard]] std::optional<Failure> send(Request& request, freshness::Floor floor);
  [[nodiscard]] std::optional<Failure> send_flush(Request& request);
  // Notes a write that this backend should have had.
  void missed(const Request& request);
  void count(stats::Backend counter) { counters_.counters.add(counter); }

 private:
  void on_dial() override;
  void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override;

  [[nodiscard]] std::optional<Failure> refusal(const Request& request) const;

  void submit(Request& request);
  void resend(Request& request, freshness::Floor floor);
  void delete_stale(Request& request, freshness::Floor floor, freshness::Journal::Stamp stamp);
  void refuse_in_doubt(Request& request);
  Failure turn_down(const Request& request, Failure failure);
  void fail(Request& request, Failure failure);
  void drop_leftover(Request& request, freshness::Floor floor);
  void settle(Request& request, const protocol::Command& errand, std::function<void(const protocol::Reply&)> next);

  net::ThreadContext& thread_;
  std::shared_ptr<SharedBackend> shared_;
  BackendCounters& counters_;
  Refresher refresh_;
  backend::Connection connection_;
  backend::Errands errands_;
  std::list<std::optional<Abandoned>> abandoned_;
  uint64_t version_ = 0;
  bool up_ = true;
};

}  // namespace ketamux::routing
