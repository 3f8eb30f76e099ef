// The view source of a proxy that is in a fleet. It reports to the store, and has its own planner follow the fleet's
// view. Without the store it goes on as any other proxy: the notices keep values fresh, and decide on failures.
#pragma once

#include "proxy/control/standalone.h"
#include "proxy/fleet/status.h"
#include "proxy/fleet/stored_view.h"
#include "proxy/fleet/votes.h"

namespace ketamux::fleet {

class Member final : public control::ViewSource {
 public:
  Member(control::Pools& pools, control::Offloaders offloaders, Store& store, const control::ConfigPtr& config,
         const control::Inheritance& inheritance);

  // It waits a moment for the fleet's view, unless it has taken clients over.
  void start(Done started) override;
  // The file's layout is only asked for.
  void reconfigure(control::ConfigPtr config, std::string occasion, Done done) override;
  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override;
  void leave(Done done) override;
  control::SavedState state() override { return standalone_.state(); }

  // Reads the other members from the store.
  void ask_for_status(std::function<void(const Status&)> answer);
  // For its next report.
  void set_reload_error(std::string error) { reload_error_ = std::move(error); }
  [[nodiscard]] std::string trouble() const;
  [[nodiscard]] bool is_serving() const;
  [[nodiscard]] bool has_lease() const {
    return reported_at_ && loop().now() - *reported_at_ < settings_.lease && is_reporting_;
  }
  [[nodiscard]] bool is_refused() const { return store_.is_refusing(); }
  [[nodiscard]] uint64_t view_number() const { return followed_; }
  [[nodiscard]] bool is_file_behind() const { return asks_for_other_layout() || layout_ != layout_in_effect_; }
  // It has nothing to catch up with.
  [[nodiscard]] bool is_in_step() const { return changes_ == 0 && view() && followed_ == view()->number; }
  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> begin(Done started);
  base::Task<> keep_reporting();
  base::Task<> keep_voting();
  base::Task<> change_drain(std::pair<std::string, std::string> drain, bool drained, Outcome outcome);
  base::Task<> read_status(std::function<void(const Status&)> answer);
  base::Task<> withdraw(Done done);
  void follow();
  void take_drains();
  void announce();
  [[nodiscard]] control::ConfigPtr wanted_config() const;
  [[nodiscard]] std::vector<net::Endpoint> where_moved(const control::Monitor& monitor) const;
  [[nodiscard]] Report make_report() const;
  [[nodiscard]] size_t members_by_notices() const;
  [[nodiscard]] bool asks_for_other_layout() const { return file_layout_ != layout_; }
  [[nodiscard]] bool is_out_of_touch() const {
    return loop().now() - reported_at_.value_or(started_at_) >= settings_.lease;
  }
  [[nodiscard]] const std::optional<View>& view() const { return stored_.view(); }
  [[nodiscard]] net::Loop& loop() const { return pools_.loop(); }

  control::Pools& pools_;
  Store& store_;
  const conf::Fleet settings_;
  const bool is_takeover_;
  const net::Time started_at_ = loop().now();
  control::ConfigPtr file_;
  uint64_t file_layout_;
  control::ConfigPtr inherited_;  // the layout of the last process, or null
  bool was_member_;
  bool is_file_unreported_ = false;  // it has changed since the store last took a report
  control::Standalone standalone_;
  StoredView stored_;
  Votes votes_;
  uint64_t layout_ = 0;  // the hash of what the planner was last given
  uint64_t layout_in_effect_ = 0;
  uint64_t followed_ = 0;
  std::set<std::pair<std::string, notices::Identity>> drained_by_view_;  // by pool
  size_t changes_ = 0;                                                   // that the planner has yet to make
  bool has_begun_ = false;
  std::optional<Report> reported_;
  std::optional<net::Time> reported_at_;
  bool is_reporting_ = false;
  std::vector<Report> last_reports_;
  std::string announced_trouble_;
  std::string reload_error_;
  base::Signal wants_vote_{loop()};
  std::optional<pool::View> earlier_;                    // of format 1, until it has begun
  std::optional<base::TaskGroup> tasks_{std::in_place};  // until it leaves
  base::TaskGroup requests_;
};

}  // namespace ketamux::fleet
