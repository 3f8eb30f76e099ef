// Keeps one pool's notice on its boards, and works out from all notices what this proxy may do.
//
// A change of the ring goes: claim() it; when may_switch(), switch_ring() and publish the view; when the workers have
// adopted that, the last ring ends. Once nobody claims it any more, each server gets a floor for it.
#pragma once

#include "proxy/control/notices/claims.h"
#include "proxy/control/notices/left_journals.h"
#include "proxy/control/notices/plan_advice.h"
#include "proxy/control/notices/reach_watch.h"
#include "proxy/control/notices/roll_call.h"
#include "proxy/control/notices/saved_notices.h"
#include "proxy/control/notices/translator.h"
#include "proxy/control/notices/unread_rings.h"
#include "proxy/control/notices/visit_pace.h"

namespace ketamux::control {

// What the next view is to go by.
struct Outlook {
  bool operator==(const Outlook&) const = default;

  notices::Ids honoured;
  notices::Identities owed;
  notices::Identities behind;  // its own debts, if it has peers, which honour them before it does
  std::shared_ptr<const backend::Permit> permit;
  uint64_t history_version = 0;
  bool is_alone = false;
  bool is_cut_off = false;
  bool is_settling = false;
};

class NoticeKeeper final : public Poster {
 public:
  NoticeKeeper(MonitorContext& context, const Self& self, const conf::Pool& settings, bool is_in_fleet);

  // Before the first visit. If it `has_journals`, it goes on under the same notice.
  void inherit(const SavedNotices& saved, bool has_journals, bool is_takeover);
  // From a state of format 1, whose views had their floors. A fleet's members each had their own journals.
  void import(const pool::PoolView& view, const conf::Pool& settings, bool is_of_fleet);
  // An earlier process may have known what no board says.
  void distrust_unless_posted() { is_unsure_ = true; }
  void configure(const conf::Pool& settings);
  [[nodiscard]] SavedNotices save() const;

  // For the planner. Until it has read the boards, it cannot say where the others are.
  [[nodiscard]] bool is_informed() const { return !is_catching_up_; }
  // No other pool waits for such a one.
  [[nodiscard]] bool is_remote() const { return is_remote_; }
  [[nodiscard]] bool has_plan_news() const { return has_plan_news_; }
  // Overrules what this process has found alone.
  void judge(PoolReport& report);
  [[nodiscard]] const PlanAdvice& advice() const { return advice_; }
  void set_drained(notices::Identity server, bool is_drained);
  void lift_drain(notices::Identity server) { news_.put_drain(server, false, next_tick()); }
  Describer& describer() { return describer_; }
  [[nodiscard]] const std::shared_ptr<Translator>& translator() const { return translator_; }

  // For the copier.
  void set_copier(notices::Id copier) {
    if (std::exchange(copier_, copier) != copier) poke();
  }
  void set_copying(const std::vector<notices::Copying>& copying) {
    if (std::exchange(copying_, copying) != copying) poke();
  }
  void set_renewed(const std::vector<notices::Renewed>& renewed) {
    if (std::exchange(renewed_, renewed) != renewed) poke();
  }
  base::Signal& past_changed() { return past_changed_; }

  // For the backlog watch.
  void set_backlogs(const notices::Ids& far_pools) {
    if (std::exchange(backlogs_, far_pools) != far_pools) poke();
  }
  // Whether it has ended a notice that had this backlog.
  bool take_lost_backlog(notices::Id far_pool) { return lost_backlogs_.erase(far_pool) != 0; }

  // For the publisher.
  void claim(Description ring);
  [[nodiscard]] bool may_switch() const;
  [[nodiscard]] bool is_overtaken() const { return lease_.is_granted() && advice_.is_pending_overtaken(); }
  void drop_claim();
  // By the ring in use.
  void set_digestible(std::vector<notices::Past::Part> parts) { digestible_ = std::move(parts); }
  void switch_ring();
  // The entries that other pools' routes have given this one, while they still run.
  void honour_also(const notices::Ids& keys);
  [[nodiscard]] bool is_poked() const { return is_poked_; }
  [[nodiscard]] bool has_changed() const { return has_changed_; }
  // Brings the outlook up to date, with no ring that was not known at the last step().
  void look_ahead();
  bool take_loss() { return std::exchange(has_new_loss_, false); }
  void on_publishing();
  void on_adopted();
  // No floor that this proxy could lay is lacking.
  [[nodiscard]] bool is_at_rest();
  // Just before stop(), when the process ends.
  base::Task<> leave_journals();
  // The workers are done with the pool. What is left of its notice is posted while is_posted() is false.
  void stop();
  // A successor keeps the notice from now on.
  void fall_silent();
  [[nodiscard]] bool is_posted() const { return tick_ <= round_.posted || !round_.is_answered; }

  [[nodiscard]] const std::vector<Monitor*>& monitors() const { return monitors_; }
  [[nodiscard]] const OwnRings& own() const { return own_; }
  [[nodiscard]] const HonouredRings& honoured() const { return honoured_; }
  [[nodiscard]] const Outlook& outlook() const { return outlook_; }
  [[nodiscard]] const RollCall& roll_call() const { return roll_call_; }
  [[nodiscard]] bool is_serving() const { return lease_.is_granted() && !lease_.has_lapsed(); }

  void attach(Monitor& monitor) override;
  void detach(Monitor& monitor) override;
  void poke() override;
  void on_new_floors() override;
  void declare_loss(notices::Identity server) override;
  notices::News& news() override { return news_; }
  [[nodiscard]] const notices::News& news() const { return news_; }
  [[nodiscard]] notices::Id owner() const override { return owner_; }
  [[nodiscard]] bool has_peers() const override { return peers_ != 0; }
  [[nodiscard]] bool owes(notices::Identity server) const override { return debts_.has(server); }
  notices::Ids may_lay_floors(const Monitor& monitor) override;
  [[nodiscard]] net::Duration pause(bool is_answering) const override;

  // Works out anew all that follows from the news.
  void step();

 private:
  void tick();
  [[nodiscard]] bool is_calm() const;
  void watch_lease();
  void begin_serving();
  void restore_floor(notices::Identity server, ServerFloors::Entry entry, const freshness::Floor& floor);
  void check_own_notice();
  [[nodiscard]] bool has_left_journals(const notices::Ticked<notices::Notice>& notice) const;
  bool awaits_left_journals();
  void take_left_journals();
  void end_absent();
  void take_backlogs_of(notices::Id owner);
  void shorten_past(notices::Tick settled);
  void end(const OwnRing& ring);
  void settle_debts();
  [[nodiscard]] bool is_guest() const;
  void update_claims();
  [[nodiscard]] size_t count_peers() const;
  [[nodiscard]] notices::Notice draft() const;
  void post(notices::Notice notice);
  void renew_lease();
  [[nodiscard]] bool may_use(const Description& ring) const;
  void update_outlook();
  void update_advice();
  void lift_drains_but_of(const notices::Identities& servers);
  void pace_visits();
  notices::Tick next_tick();
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }
  [[nodiscard]] net::Duration boot_time() const { return context_.thread.loop.boot_time(); }

  MonitorContext& context_;
  const Self& self_;
  const bool is_in_fleet_;
  bool is_remote_ = false;
  net::Duration timeout_{};
  std::vector<Monitor*> monitors_;
  notices::News news_;
  Describer describer_;
  std::shared_ptr<Translator> translator_ = std::make_shared<Translator>();

  // Its notice.
  notices::Id owner_;
  notices::Tick tick_ = 0;
  notices::Notice notice_;
  notices::Tick ever_posted_ = 0;  // on all boards that answered then; a board that appears later does not lower it
  OwnRings own_;
  notices::Id copier_ = 0;
  std::vector<notices::Past::Part> digestible_;
  std::vector<notices::Copying> copying_;
  std::vector<notices::Renewed> renewed_;
  notices::Ids backlogs_;
  notices::Ids lost_backlogs_;
  Debts debts_;
  Claims claims_;
  RollCall roll_call_;
  notices::Tick call_posted_at_ = 0;  // the tick of its first notice with the latest call
  notices::Tick posted_call_ = 0;
  notices::Tick alone_at_ = 0;  // the same for is_alone
  bool may_act_alone_ = false;  // by a view that some worker may still have
  bool was_alone_ = false;      // by the last view
  bool is_stopped_ = false;
  bool is_silent_ = false;

  // What it has read.
  Lease lease_;
  Round round_;
  bool is_catching_up_ = true;  // at the start, and after a lapse: it posts nothing until it has read every board again
  net::Duration lapsed_at_{};
  bool is_unsure_ = false;
  bool has_begun_ = false;
  bool awaits_plan_ = true;  // its ring is from before the lapse
  size_t peers_ = 0;
  HonouredRings honoured_;
  UnreadRings unread_;
  std::map<notices::Id, notices::Identities> doubts_;  // of the other owners
  notices::Ids predecessors_;

  // What follows from it.
  Outlook outlook_;
  PlanAdvice advice_{news_, own_, honoured_};
  ReachWatch reach_;
  VisitPace pace_;
  LeftJournals left_journals_{context_, [this] { poke(); }};
  base::Signal past_changed_{context_.thread.loop};
  net::Time unsettled_at_;
  std::optional<net::Time> unadopted_since_;
  bool has_plan_news_ = false;
  bool has_changed_ = true;
  bool has_new_loss_ = false;
  bool is_poked_ = false;
  int calm_ticks_ = 0;  // in a row, with no other step between them
  uint64_t version_at_tick_ = 0;
  std::unique_ptr<net::Timer> poke_timer_;
  std::unique_ptr<net::Timer> tick_timer_;
};

}  // namespace ketamux::control
