// The control thread's side of one pool: its published view, and the monitors of that view's servers.
#pragma once

#include "proxy/control/announcements.h"
#include "proxy/control/copier/copier.h"
#include "proxy/control/notices/pool_notices.h"
#include "proxy/control/pool_servers.h"
#include "proxy/control/status.h"
#include "proxy/pool/view/snapshot.h"

namespace ketamux::control {

// The server's monitor. If an earlier process has made the view, one is started for it.
std::shared_ptr<Monitor> monitor_for(MonitorContext& context, const pool::View& view, size_t pool, pool::ServerId id);

class PoolControl {
 public:
  // It is of no use before take_view().
  PoolControl(MonitorContext& context, Events& events, size_t workers)
      : context_(context),
        events_(events),
        state_(std::make_shared<pool::PoolState>(workers, context.thread.memory.budget())) {}

  // Just before the view is published under this number.
  void take_view(const pool::View& view, size_t index, uint64_t number, std::shared_ptr<PoolNotices> notices);
  void retire();
  void add_to(pool::Snapshot& snapshot) const;
  // Logs what has changed about the members since the last call.
  void announce();

  [[nodiscard]] const std::shared_ptr<const pool::PoolView>& view() const { return view_; }
  [[nodiscard]] const PoolServers& servers() const { return pool_servers_; }
  [[nodiscard]] const std::string& name() const { return pool_servers_.settings().name; }
  [[nodiscard]] const std::shared_ptr<PoolNotices>& notices() const { return notices_; }
  [[nodiscard]] pool::PoolState& state() const { return *state_; }
  [[nodiscard]] const std::shared_ptr<pool::PoolState>& shared_state() const { return state_; }
  // Of the members, and of removed servers that are still sources.
  [[nodiscard]] Monitors monitors() const;
  Copier& copier() { return copier_; }
  [[nodiscard]] const Copier& copier() const { return copier_; }
  [[nodiscard]] bool is_ready() const;
  // Why stopping the server would cost this pool items. Empty if it would not, or if the pool does not have it.
  [[nodiscard]] std::string need_of(const Monitor& monitor) const;
  // `all` are the pools of this process, which may share servers.
  [[nodiscard]] PoolStatus status(const std::vector<std::shared_ptr<PoolControl>>& all) const;
  [[nodiscard]] BackendStatus status_of(pool::ServerId id) const;

 private:
  struct Known {
    std::shared_ptr<Monitor> monitor;
    Announced announced;
  };

  void take_servers(const pool::View& view, size_t index);
  void announce_changes(const pool::PoolView* before);
  void announce_dispute();
  void assign_roles(uint64_t number);
  void remove_server(Monitor& monitor);
  void note_items_left(const pool::PoolView& before);
  void note_items_lost(const pool::PoolView& before);
  void note_fold(bool is_starting);
  [[nodiscard]] std::string why_left(notices::Identity server) const;
  [[nodiscard]] uint64_t copies() const;
  [[nodiscard]] bool has_all_copies() const;

  MonitorContext& context_;
  Events& events_;
  PoolServers pool_servers_{};
  std::shared_ptr<PoolNotices> notices_;
  std::map<pool::ServerId, Known> servers_;
  std::shared_ptr<const pool::PoolView> view_;
  std::shared_ptr<pool::PoolState> state_;
  std::shared_ptr<Shares> shares_;
  uint64_t copies_before_warm_up_ = 0;
  bool had_peers_ = false;
  notices::Tick folded_up_to_ = 0;
  std::unique_ptr<net::Timer> dispute_timer_ = context_.thread.loop.make_timer([this] { announce_dispute(); });
  bool has_announced_dispute_ = false;
  std::map<notices::Identity, std::string> causes_;  // for PoolView::left_behind
  Copier copier_{context_, events_, pool_servers_, state_};
};

}  // namespace ketamux::control
