// The control thread's side of one pool: its members, its published view, and the report for the next.
#pragma once

#include "proxy/control/announcements.h"
#include "proxy/control/membership.h"
#include "proxy/control/status.h"
#include "proxy/shared/snapshot.h"

namespace ketamux::control {

class PoolControl {
 public:
  // Its first view is yet to be published.
  PoolControl(MonitorContext& context, Events& events, Membership membership);

  // For the rollout. A view is made in three steps: report(), next_view() and take_view().
  void propose(Membership next);
  void begin_serving() { is_serving_ = true; }
  [[nodiscard]] bool has_news() const;
  PoolReport report();
  // Just before it is published.
  void take_view(std::shared_ptr<const shared::PoolView> view, const PoolReport& report, uint64_t number);
  void retire();
  // The members of the next view.
  [[nodiscard]] const Monitors& next_members() const { return (proposed_ ? *proposed_ : membership_).members; }
  [[nodiscard]] std::optional<net::Time> first_end_of_warm_up() const;
  void add_to(shared::Snapshot& snapshot) const;

  // These go by the published view.
  [[nodiscard]] const std::shared_ptr<const shared::PoolView>& view() const { return view_; }
  [[nodiscard]] const Membership& membership() const { return membership_; }
  [[nodiscard]] const std::string& name() const { return membership_.settings().name; }
  // Of the members, and of removed servers that are still sources.
  [[nodiscard]] Monitors monitors() const;
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] PoolStatus status() const;
  // The addresses of the backends that hold stale values of which only this process knows.
  [[nodiscard]] std::vector<std::string> suspect_backends() const;

  void set_drained(std::string_view backend, bool drained);

 private:
  struct Known {
    std::shared_ptr<Monitor> monitor;
    Announced announced;
  };

  void take_membership();
  void announce(const PoolReport& report);
  void remove_server(const Monitor& monitor);
  [[nodiscard]] BackendStatus status_of(shared::ServerId id) const;

  MonitorContext& context_;
  Events& events_;
  Membership membership_;
  std::optional<Membership> proposed_;
  std::map<shared::ServerId, Known> servers_;
  std::shared_ptr<const shared::PoolView> view_;
  std::shared_ptr<shared::PoolState> state_ = std::make_shared<shared::PoolState>();
  std::shared_ptr<Shares> shares_;
  bool is_serving_ = false;  // before, a change of its ring begins no warm-up
};

}  // namespace ketamux::control
