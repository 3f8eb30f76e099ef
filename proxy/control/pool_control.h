// The control thread's side of one pool: its published view, and the monitors of that view's servers.
#pragma once

#include "proxy/control/announcements.h"
#include "proxy/control/membership.h"
#include "proxy/control/status.h"
#include "proxy/shared/snapshot.h"

namespace ketamux::control {

// The server's monitor. If another process has made the view, one is started for it.
std::shared_ptr<Monitor> monitor_for(MonitorContext& context, const shared::View& view, size_t pool,
                                     shared::ServerId id);

class PoolControl {
 public:
  // It is of no use before take_view().
  PoolControl(MonitorContext& context, Events& events, size_t workers)
      : context_(context), events_(events), state_(std::make_shared<shared::PoolState>(workers)) {}

  // Just before the view is published under this number.
  void take_view(const shared::View& view, size_t index, uint64_t number);
  void retire();
  void add_to(shared::Snapshot& snapshot) const;
  // Logs what has changed about the members since the last call.
  void announce();

  [[nodiscard]] const std::shared_ptr<const shared::PoolView>& view() const { return view_; }
  [[nodiscard]] const Membership& membership() const { return membership_; }
  [[nodiscard]] const std::string& name() const { return membership_.settings().name; }
  [[nodiscard]] shared::PoolState& state() const { return *state_; }
  // Of the members, and of removed servers that are still sources.
  [[nodiscard]] Monitors monitors() const;
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] PoolStatus status() const;
  // The addresses of the backends that hold stale values of which only this process knows.
  [[nodiscard]] std::vector<std::string> suspect_backends() const;

 private:
  struct Known {
    std::shared_ptr<Monitor> monitor;
    Announced announced;
  };

  void take_membership(const shared::View& view, size_t index);
  void assign_roles(uint64_t number);
  void remove_server(const Monitor& monitor);
  [[nodiscard]] uint64_t copies() const;
  [[nodiscard]] BackendStatus status_of(shared::ServerId id) const;

  MonitorContext& context_;
  Events& events_;
  Membership membership_{};
  std::map<shared::ServerId, Known> servers_;
  std::shared_ptr<const shared::PoolView> view_;
  std::shared_ptr<shared::PoolState> state_;
  std::shared_ptr<Shares> shares_;
  uint64_t copies_before_warm_up_ = 0;
};

}  // namespace ketamux::control
