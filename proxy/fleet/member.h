// The view source of a proxy that is in a fleet. It reports what its monitors find, follows the fleet's views, and
// holds the permit without which the workers use no backend.
#pragma once

#include "proxy/fleet/candidate.h"
#include "proxy/fleet/status.h"

namespace ketamux::fleet {

class Member final : public control::ViewSource {
 public:
  // `name` is for a config that gives the member none.
  Member(control::Pools& pools, control::Offloaders offloaders, Store& store, const control::ConfigPtr& config,
         const control::Inheritance& inheritance, const std::string& name);

  // It calls back when it serves, or else after a few seconds.
  void start(Done started) override;
  // The file's layout is only asked for.
  void reconfigure(control::ConfigPtr config, std::string occasion, Done done) override;
  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override;
  void leave(Done done) override;
  control::SavedState state() override;

  // Reads the other members from the store.
  void ask_for_status(std::function<void(const Status&)> answer);
  [[nodiscard]] bool is_serving() const { return context_.pools.permit().holds(context_.loop()); }
  [[nodiscard]] bool has_lease() const { return session_.is_in_touch(); }
  [[nodiscard]] bool is_refused() const { return context_.store.is_refusing(); }
  [[nodiscard]] uint64_t view_number() const { return view_watcher_.number(); }
  [[nodiscard]] bool is_file_behind() const { return file_layout_ != view_watcher_.layout(); }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> keep_up();
  base::Task<> keep_reading_marks();
  base::Task<> wait_until_serving(Done started);
  base::Task<> change_drain(Drain drain, bool drained, Outcome outcome);
  base::Task<> read_status(std::function<void(const Status&)> answer);
  base::Task<> settle_and_leave(Done done);
  void on_joining();
  void update_permit();
  void announce();
  Report make_report();
  [[nodiscard]] std::string trouble() const;

  Context context_;
  const std::optional<control::FleetIdentity> resumed_;
  uint64_t file_layout_;
  control::ConfigHistory history_;
  StoreCache agreed_;
  Session session_;
  ViewWatcher view_watcher_;
  Marks marks_;
  std::optional<Candidate> candidate_;
  net::Duration marks_allow_until_{};
  bool has_served_ = false;
  bool has_left_ = false;
  std::string announced_trouble_;
  Servers announced_unreachable_;
  Roster last_roster_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
