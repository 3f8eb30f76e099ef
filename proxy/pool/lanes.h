// One worker's connections to one server. A connection answers in order, so a bulky value holds up all that is behind
// it. Those therefore get a *lane* apart from the main one:
//
// - A request that is known or likely to be bulky goes by the bulk lane.
// - When a bulky reply turns up on the main lane, an idle or new lane becomes the main one. Other clients' reads that
//   are still behind that reply a moment later are *rescued*: sent again, by the new lane.
//
// Whatever is not on the main lane is aside (see Caller), which keeps each client's commands for one key in order.
#pragma once

#include <list>

#include "proxy/backend/connection.h"

namespace ketamux::pool {

class Lanes {
 public:
  Lanes(net::ThreadContext& thread, BackendCounters& counters, backend::Connection::Observer& observer);

  void configure(const backend::Connection::Settings& settings);
  backend::Connection& lane(bool is_bulky) { return (is_bulky ? bulk_lane() : *main_).connection; }
  [[nodiscard]] backend::Connection& main() const { return main_->connection; }
  template <typename Visit>
  void for_each(Visit visit) {
    for (Lane& lane : lanes_) visit(lane.connection);
  }
  [[nodiscard]] bool is_idle() const;

 private:
  struct Lane final : backend::Connection::Observer {
    explicit Lane(Lanes& its_owner) : owner(its_owner), connection(owner.thread_, owner.counters_, *this) {}

    void on_connected() override { owner.observer_.on_connected(); }
    void on_bulky_reply() override { owner.on_bulky_reply(*this); }
    [[nodiscard]] bool keeps_idle_connection() const override { return owner.main_ == this; }
    void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override {
      owner.observer_.on_fault(fault, exchange, std::move(socket));
    }

    Lanes& owner;
    backend::Connection connection;
    std::optional<const Caller*> blocker;  // set while a rescue is due: whose reply is in the way
  };

  Lane& bulk_lane();
  Lane* find_idle_lane();
  void on_bulky_reply(Lane& lane);
  void rescue_reads();

  net::ThreadContext& thread_;
  BackendCounters& counters_;
  backend::Connection::Observer& observer_;
  backend::Connection::Settings settings_;
  std::list<Lane> lanes_;
  Lane* main_ = &lanes_.emplace_back(*this);
  Lane* bulk_ = nullptr;
  std::unique_ptr<net::Timer> rescue_timer_;
  net::Time no_rescue_until_;
};

}  // namespace ketamux::pool
