#include "proxy/fleet/leader.h"

#include <algorithm>

#include "proxy/control/floor_survey.h"
#include "proxy/control/offload.h"
#include "proxy/fleet/crossing.h"

namespace ketamux::fleet {

using pool::ServerId;
using pool::View;

namespace {

// As members do that have started while their lookups fail.
bool forgets_discoveries(const conf::Config& present, const conf::Config& asked) {
  return std::ranges::any_of(asked.pools, [&](const conf::Pool& pool) {
    const size_t index = present.pool_named(pool.name);
    return index != conf::Config::kNoPool && std::ranges::any_of(pool.backends, [&](const conf::Backend& backend) {
             return backend.address.leads_nowhere() && !present.pools[index].discovered_by(backend.origin).empty();
           });
  });
}

}  // namespace

Leader::Leader(Context& context, const StoreCache& agreed, ViewWatcher& view_watcher, const Session& session)
    : context_(context),
      term_(context, agreed, view_watcher, session.id()),
      known_generation_(session.highest_generation()),
      votes_(context.settings.lease / 2),
      roster_keeper_(term_),
      planner_(context.pools, *this, context.offloaders.for_views),
      proposer_(context.pools, planner_, *this, context.offloaders.for_reloads, nullptr) {
  term_.said.reload();
  tasks_.start(run());
}

base::Task<> Leader::run() {
  base::Broadcast::Listener has_news(context_.loop(), context_.news());
  for (; !term_.said.is_loaded(); has_news.lower()) co_await has_news.wait();
  roster_keeper_.start();
  view_revision_ = term_.agreed[context_.keys.view].revision;
  is_storing_ = false;
  if (view_revision_ == 0) co_await found_fleet();
  co_await wait_until_adopted();
  resume_monitors();
  if (context_.pools.view().bridge_to) co_await cross_bridge();
  planner_.begin_serving();
  planner_.start();
  proposer_.start();
  for (;;) {
    has_news.lower();
    count_votes();
    choose_layout();
    co_await has_news.wait();
  }
}

// If this member has had a view of the fleet before, the store has lost its keys. Then others may still serve by that
// view, and are expelled as one, under a registration that stands for them all.
base::Task<> Leader::found_fleet() {
  Transaction transaction = term_.begin_transaction();
  if (term_.view_watcher.number() != 0) {
    const Registration others{.name = "the members from before etcd lost its keys",
                              .standing = Standing::expelled,
                              .generation = known_generation_ + 1};
    transaction.changes[context_.keys.registration(0)] = {write_registration(others)};
    term_.change_generation(transaction, others.generation);
  }
  const View view{context_.pools.view().config, context_.pools.view().pools};
  co_await publish(view, transaction);
}

void Leader::resume_monitors() const {
  for (const View* view : {&context_.pools.view(), context_.pools.view().bridge_to.get()}) {
    for (size_t i = 0; view != nullptr && i < view->pools.size(); ++i) {
      for (const auto& [id, server] : view->pools[i]->servers) context_.pools.monitor(id)->resume(server);
    }
  }
}

// Its own report comes by the same watch as the others', so any member that joined before the view was stored is seen.
bool Leader::is_adopted() const {
  return term_.view_watcher.adopted_revision() >= view_revision_ && term_.roster.members.contains(term_.session) &&
         term_.view_watcher.adopted_revision() == term_.view_watcher.published_revision() &&
         term_.roster.is_adopted_by_all(term_.view_watcher.number());
}

base::Task<> Leader::wait_until_adopted() {
  base::Broadcast::Listener has_news(context_.loop(), context_.news());
  for (has_news.lower(); !is_adopted(); has_news.lower()) co_await has_news.wait();
  count_votes();
}

void Leader::count_votes() {
  context_.pools.context().doubted_by_fleet = term_.roster.doubted();
  if (!is_adopted() || context_.pools.view().bridge_to) return;
  if (!votes_.count(term_.roster, context_.pools.view(), term_.suspects(), context_.loop().now())) return;
  has_new_verdicts_ = true;
  context_.news().raise();
}

void Leader::choose_layout() {
  const std::optional<uint64_t> chosen = votes_.chosen_layout(term_.roster, context_.loop().now());
  if (!chosen || is_proposing_ || *chosen == term_.view_watcher.layout()) return;
  const std::optional<conf::Config> layout = read_asked_layout(term_.said[context_.keys.layout(*chosen)]);
  if (!layout || forgets_discoveries(context_.pools.config(), *layout)) return;
  is_proposing_ = true;
  proposer_.reconfigure(std::make_shared<conf::Config>(context_.file->with_layout_of(*layout)),
                        [this](const std::string& /*summary*/) {
                          is_proposing_ = false;
                          context_.news().raise();
                        });
}

// A server that is new to the view has been probed by the leader alone.
void Leader::judge(const std::string& pool, const control::Monitor& monitor, control::ServerReport& report) {
  const Verdict* const verdict = votes_.verdict_on(monitor.id());
  const control::PoolControl* const last = context_.pools.find(pool);
  if (verdict == nullptr || last == nullptr || !last->view()->servers.contains(monitor.id())) {
    if (term_.roster.drains.contains(context_.keys.drain(pool, monitor.backend().name)))
      report.state = pool::State::drained;
    report.has_moved = false;
    return;
  }
  const bool stays_out = !report.endpoint && !last->view()->servers.at(monitor.id()).is_up;
  report.is_fit = verdict->is_fit && !stays_out;
  report.state = stays_out && verdict->state == pool::State::up ? pool::State::recovering : verdict->state;
  report.has_moved = !verdict->moved_to.empty();
}

std::vector<net::Endpoint> Leader::where_moved(const control::Monitor& monitor) {
  const Verdict* const verdict = votes_.verdict_on(monitor.id());
  const auto endpoint = verdict != nullptr ? net::Endpoint::parse(verdict->moved_to) : std::nullopt;
  return endpoint ? std::vector{*endpoint} : std::vector<net::Endpoint>();
}

base::Task<> Leader::enact(View view) {
  const View last = context_.pools.view();
  if (!needs_bridge(last, view)) {
    const std::string same_number = co_await encode(view, term_.view_watcher.number());
    if (same_number != term_.agreed[context_.keys.view].value) co_await publish(view, term_.begin_transaction());
    co_return;
  }
  // A member that has stopped answering would hold the others in the bridge, where writes wait. So a change that can
  // wait first has all of them adopt the present view once more.
  if (!is_failover(last, view)) co_await publish(last, term_.begin_transaction());
  term_.view_watcher.expect(view);
  const View bridge{last.config, last.pools, std::make_shared<View>(std::move(view))};
  co_await publish(bridge, term_.begin_transaction());
  co_await cross_bridge();
}

// A server that is new gets a floor over all, and so does one that returns if any journal for it is unfinished or lost.
base::Task<> Leader::cross_bridge() {
  View next = *context_.pools.view().bridge_to;
  const Servers back = returning(context_.pools.view(), next);
  const Servers suspects = term_.suspects();
  Servers owed = suspects;
  for (const auto& entry : term_.roster.members)
    owed.insert(entry.second.report->owed.begin(), entry.second.report->owed.end());
  control::Monitors behind;
  for (const ServerId id : back) {
    if (owed.contains(id)) behind.push_back(context_.pools.monitor(id)->shared_from_this());
  }

  for (const ServerId id : newcomers(context_.pools.view(), next))
    behind.push_back(context_.pools.monitor(id)->shared_from_this());

  Servers still_suspect = out_of_service(next);
  std::erase_if(still_suspect, [&](ServerId id) { return !suspects.contains(id) || back.contains(id); });
  Transaction transaction = term_.begin_transaction();
  transaction.unless_changed[context_.keys.suspects] = term_.said[context_.keys.suspects].revision;
  if (still_suspect != suspects) term_.change_suspects(transaction, still_suspect);

  control::Floors floors;
  control::FloorSurvey survey(context_.pools.context().thread);
  co_await survey.run(behind, std::nullopt, floors);
  for (auto& pool : next.pools) {
    for (const auto& monitor : behind) {
      if (!pool->servers.contains(monitor->id())) continue;
      const auto changed = std::make_shared<pool::PoolView>(*pool);
      pool::ServerView& server = changed->servers.at(monitor->id());
      server.floor_over_all = monitor->floor_news().applied_to(floors.at(monitor->id()));
      server.last_serial = std::max(server.last_serial, server.floor_over_all.serial);
      pool = changed;
    }
  }
  co_await publish(next, transaction);
}

base::Task<std::string> Leader::encode(View view, uint64_t number) {
  const auto write = [numbered = NumberedView{number, std::move(view)}, offset = context_.loop().calendar_offset()] {
    return write_numbered_view(numbered, offset);
  };
  co_return co_await offload(context_.pools, context_.offloaders.for_views, write);
}

base::Task<> Leader::publish(View view, Transaction transaction) {
  transaction.unless_changed[context_.keys.view] = view_revision_;
  const std::string bytes = co_await encode(std::move(view), term_.view_watcher.number() + 1);
  transaction.changes[context_.keys.view].value = bytes;
  is_storing_ = true;
  const Store::Committed committed = co_await context_.store.commit(transaction);
  is_storing_ = false;
  if (committed.outcome != Store::Outcome::done) {
    has_failed_ = true;
    context_.news().raise();
    co_await std::suspend_always();
  }
  view_revision_ = committed.revision;
  co_await wait_until_adopted();
}

// A view that an earlier attempt had given up on may be stored after all.
bool Leader::has_failed() const {
  return has_failed_ || (!is_storing_ && term_.agreed[context_.keys.view].revision > view_revision_);
}

bool Leader::should_make_way() const {
  if (!is_adopted() || is_proposing_ || context_.pools.view().bridge_to) return false;
  const Servers serving = in_service(context_.pools.view());
  const auto reaches_all = [&](const auto& entry) {
    const auto is_missed = [&](ServerId id) {
      return entry.second.report->down.contains(id) || entry.second.report->unprobed.contains(id);
    };
    return std::ranges::none_of(serving, is_missed);
  };
  const Servers& down = term_.roster.members.at(term_.session).report->down;
  return std::ranges::any_of(down, [&](ServerId id) { return serving.contains(id); }) &&
         std::ranges::any_of(term_.roster.members, reaches_all);
}

}  // namespace ketamux::fleet
