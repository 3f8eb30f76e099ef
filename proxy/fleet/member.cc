#include "proxy/fleet/member.h"

#include <fmt/format.h>

#include <algorithm>

#include "proxy/fleet/crossing.h"

namespace ketamux::fleet {
namespace {

constexpr std::chrono::seconds kLongestStart(3);

conf::Fleet with_name(conf::Fleet settings, const std::string& name) {
  if (settings.member.empty()) settings.member = name;
  return settings;
}

// Without all of its journals, a member must not pass for the one that had them.
std::optional<control::FleetIdentity> registration_in(const control::Inheritance& inheritance) {
  const bool is_whole = inheritance.state && !inheritance.distrusts_all && inheritance.state->registration;
  return is_whole && inheritance.state->registration->session != 0 ? inheritance.state->registration : std::nullopt;
}

}  // namespace

Member::Member(control::Pools& pools, control::Offloaders offloaders, Store& store, const control::ConfigPtr& config,
               const control::Inheritance& inheritance, const std::string& name)
    : context_{.pools = pools,
               .store = store,
               .offloaders = offloaders,
               .settings = with_name(*config->fleet, name),
               .file = config},
      resumed_(registration_in(inheritance)),
      file_layout_(state::layout_hash(*config)),
      agreed_(context_, context_.keys.agreed, [this](const std::string& /*key*/) { context_.news().raise(); }),
      session_(context_, resumed_, [this] { on_joining(); }),
      view_watcher_(context_, agreed_, session_, resumed_,
                    inheritance.state ? inheritance.state->view.config : nullptr),
      marks_(context_) {
  history_.add(*config);
  // Without a registration, the first view matters only if this member founds the fleet.
  control::Inheritance usable = inheritance;
  if (!resumed_ && usable.state && (usable.state->registration || usable.distrusts_all)) usable.state.reset();
  publish_inheritance(pools, config, usable);
}

void Member::start(Done started) {
  view_watcher_.start();
  tasks_.start(keep_up());
  session_.start();
  if (resumed_) agreed_.reload();
  candidate_.emplace(context_, agreed_, view_watcher_, session_);
  tasks_.start(keep_reading_marks());
  tasks_.start(wait_until_serving(std::move(started)));
}

// A new session reads the view only when it has its registration, so that it is never more than one view behind.
void Member::on_joining() {
  view_watcher_.start_over();
  marks_allow_until_ = {};
  update_permit();
  session_.report(make_report());
  if (session_.is_registered()) agreed_.reload();
}

base::Task<> Member::keep_up() {
  base::Broadcast::Listener has_news(context_.loop(), context_.news());
  for (;;) {
    has_news.lower();
    if (!view_watcher_.objection().empty() && !has_left_) leave([] {});
    update_permit();
    session_.report(make_report());
    announce();
    co_await has_news.wait();
  }
}

void Member::update_permit() {
  backend::Permit& permit = context_.pools.permit();
  const bool may_serve = view_watcher_.is_current() && !has_left_;
  permit.serves_until = may_serve ? std::max(session_.leased_until(), marks_allow_until_) : net::Duration();
  permit.leased_until = may_serve && session_.is_in_touch() ? session_.leased_until() : net::Duration();
}

// Only once the renewals are late, so that a fleet in good health costs its servers nothing.
base::Task<> Member::keep_reading_marks() {
  net::Alarm next(context_.loop());
  for (;;) {
    const net::Duration sent = context_.loop().boot_time();
    next.set(context_.tick() / (is_serving() ? 1 : 10));
    if (view_watcher_.is_current() && session_.leased_until() - sent < 3 * context_.tick()) {
      const SessionId session = session_.id();
      const bool is_allowed = co_await marks_.allow(session_.generation());
      if (is_allowed && session == session_.id()) marks_allow_until_ = sent + context_.reliable_span();
      update_permit();
    }
    announce();
    co_await next.wait();
  }
}

Report Member::make_report() {
  using Opinion = control::Monitor::Opinion;
  Report report{.view = view_watcher_.adopted_number(),
                .generation = agreed_.is_loaded() ? read_generation(agreed_[context_.keys.generation]).value_or(0)
                                                  : session_.generation(),
                .layout = file_layout_,
                .owed = view_watcher_.owed()};
  for (const auto& pool : context_.pools.all()) {
    for (const auto& monitor : pool->monitors()) {
      const Opinion opinion = monitor->opinion();
      if (opinion == Opinion::none) report.unprobed.insert(monitor->id());
      if (opinion == Opinion::recovering) report.recovering.insert(monitor->id());
      if (monitor->endpoint() && monitor->server()->journal.summary().has_doubts)
        report.doubted.insert(monitor->endpoint()->text());
      if (monitor->has_moved()) report.moved[monitor->id()] = monitor->name_leads_to().front().text();
      if (opinion != Opinion::down) continue;
      report.down.insert(monitor->id());
      report.unreachable.push_back((pool->name() == conf::kDefaultPool ? "" : pool->name() + "/") +
                                   monitor->backend().name);
    }
  }
  for (const net::Endpoint& endpoint : context_.pools.context().removed_servers.in_doubt())
    report.doubted.insert(endpoint.text());
  return report;
}

std::string Member::trouble() const {
  if (!view_watcher_.objection().empty())
    return "this member serves nothing, since it cannot use the fleet's view: " + view_watcher_.objection();
  if (has_left_ || (session_.is_in_touch() && is_serving() && !is_refused())) return "";
  const std::string cause = context_.store.trouble();
  if (is_serving()) return cause.empty() ? "" : "the ring stands still until etcd works again; " + cause;
  if (cause.empty()) return !has_served_ ? "" : "this member serves nothing until it has joined the fleet again";
  return "this member serves nothing until it reaches the fleet; " + cause;
}

// The cause changes with each server of etcd that is tried, and that is no news.
void Member::announce() {
  Servers unreachable;
  for (const auto& pool : context_.pools.all()) {
    for (const auto& monitor : pool->monitors()) {
      if (!monitor->health().is_up()) unreachable.insert(monitor->id());
      if (monitor->health().is_up() == announced_unreachable_.contains(monitor->id()))
        control::announce_reach(*monitor, pool->servers().settings(), context_.pools.events());
    }
    pool->announce();
  }
  announced_unreachable_ = std::move(unreachable);
  has_served_ = has_served_ || is_serving();
  const std::string text = trouble();
  const std::string gist = text.substr(0, text.find(';'));
  if (std::exchange(announced_trouble_, gist) == gist || (has_left_ && text.empty())) return;
  context_.pools.events().add(text.empty() ? log::Level::info : log::Level::warning,
                              text.empty() ? "this member is in touch with the fleet" : text);
}

base::Task<> Member::wait_until_serving(Done started) {
  const auto is_ready = [this] {
    // A restart is noticed only once the view names the process.
    const auto is_known = [this](const auto& entry) {
      const auto& [id, server] = entry;
      const control::Monitor& monitor = *context_.pools.monitor(id);
      const bool has_no_process = monitor.abilities() ? !monitor.process() : monitor.health().is_failing_probes();
      return !server.is_up || (server.endpoint && (server.process || has_no_process));
    };
    return is_serving() && std::ranges::all_of(context_.pools.view().pools, [&](const auto& pool) {
             return std::ranges::all_of(pool->servers, is_known);
           });
  };
  const net::Time deadline = context_.loop().now() + kLongestStart;
  while (!is_ready() && !has_left_ && context_.loop().now() < deadline)
    co_await sleep_for(context_, std::chrono::milliseconds(2));
  started();
}

void Member::reconfigure(control::ConfigPtr config, std::string occasion, Done done) {
  const std::string changes = occasion + ": " + control::list_changes(*std::exchange(context_.file, config), *config);
  history_.add(*config);
  file_layout_ = state::layout_hash(*config);
  session_.report(make_report());
  view_watcher_.take_file([this, changes, done = std::move(done)] {
    const char* const rest =
        is_file_behind() ? "; the layout changes when more than half of the fleet asks for it" : "";
    context_.pools.events().add(log::Level::info, changes + rest);
    done();
  });
}

void Member::set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) {
  tasks_.start(change_drain({pool, backend}, drained, std::move(outcome)));
}

base::Task<> Member::change_drain(Drain drain, bool drained, Outcome outcome) {
  Transaction transaction;
  auto& value = transaction.changes[context_.keys.drain(drain.pool, drain.backend)].value;
  if (drained) value = write_drain(drain);
  const Store::Committed committed = co_await context_.store.commit(transaction);
  if (committed.outcome != Store::Outcome::done)
    co_return outcome("the fleet may not have heard of it: " + context_.store.trouble());

  const auto is_in_effect = [&] {
    const control::PoolControl* const pool = context_.pools.find(drain.pool);
    const control::Monitor* const monitor = pool != nullptr ? pool->servers().find(drain.backend) : nullptr;
    return monitor == nullptr || (view_watcher_.adopted_number() == view_watcher_.number() &&
                                  (pool->view()->servers.at(monitor->id()).state == pool::State::drained) == drained);
  };
  net::Alarm deadline(context_.loop(), context_.settings.lease);
  base::Broadcast::Listener has_news(context_.loop(), context_.news());
  for (; !is_in_effect() && !deadline.is_raised(); has_news.lower()) co_await first_of(has_news, deadline);
  outcome(is_in_effect() ? "" : "the fleet has it, and it is not in effect yet: /fleet says for whom it waits");
}

void Member::leave(Done done) {
  if (std::exchange(has_left_, true)) return done();
  update_permit();
  context_.pools.context().has_left_fleet = true;
  candidate_.reset();
  tasks_.start(settle_and_leave(std::move(done)));
}

// A journal that it takes along costs that server all of its items.
base::Task<> Member::settle_and_leave(Done done) {
  Servers owed = out_of_service(context_.pools.view());
  co_await view_watcher_.work_off_journals(owed);
  owed = out_of_service(context_.pools.view());
  std::erase_if(owed, [this](pool::ServerId id) { return context_.pools.monitor(id)->server()->journal.is_empty(); });
  session_.leave(std::move(owed), std::move(done));
}

control::SavedState Member::state() {
  control::SavedState state = state_of(context_.pools, history_);
  const bool has_registration = session_.is_registered() && view_watcher_.published_for() == session_.id();
  state.registration = {context_.settings.name, has_registration ? session_.id() : 0, session_.generation(),
                        view_watcher_.number()};
  return state;
}

void Member::ask_for_status(std::function<void(const Status&)> answer) { tasks_.start(read_status(std::move(answer))); }

base::Task<> Member::read_status(std::function<void(const Status&)> answer) {
  std::optional<Store::Listing> listing;
  if (context_.store.trouble().empty()) listing = co_await context_.store.list(context_.keys.members);
  if (listing) {
    last_roster_ = {};
    for (const auto& [key, entry] : listing->entries) last_roster_.take(context_.keys, key, entry);
  }
  Status status{.name = context_.settings.name,
                .member = context_.settings.member,
                .leader = read_leader(agreed_[context_.keys.leader]).value_or(LeaderRecord()).name,
                .view = view_watcher_.number(),
                .layout = view_watcher_.layout(),
                .is_serving = is_serving(),
                .trouble = trouble()};
  if (!listing && status.trouble.empty()) status.trouble = context_.store.trouble();
  add_members(last_roster_, status);
  answer(status);
}

}  // namespace ketamux::fleet
