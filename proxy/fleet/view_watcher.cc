#include "proxy/fleet/view_watcher.h"

#include "conf/changes.h"
#include "proxy/control/offload.h"
#include "proxy/fleet/crossing.h"

namespace ketamux::fleet {
namespace {

// Writes to the keys of a server that returns wait meanwhile. By then nearly all of its journal has been worked off.
constexpr std::chrono::milliseconds kLongestReplay(500);
constexpr std::chrono::milliseconds kReplayStep(1);
constexpr const char* kOtherDeployment =
    "it has none of this proxy's servers, and so is another deployment's. Give each its own fleet.name";

struct Reading {
  uint64_t number = 0;
  pool::View view;
  uint64_t layout_hash = 0;
  std::string error;
};

}  // namespace

ViewWatcher::ViewWatcher(Context& context, const StoreCache& agreed, const Session& session,
                         const std::optional<control::FleetIdentity>& resumed, control::ConfigPtr former)
    : context_(context),
      agreed_(agreed),
      session_(session),
      former_(std::move(former)),
      reader_(std::make_shared<state::ViewReader>(context.loop().calendar_offset())),
      number_(resumed ? resumed->view_number : 0),
      published_for_(resumed ? resumed->session : 0),
      is_current_(resumed),
      has_news_(context.loop(), context.news()) {}

void ViewWatcher::start_over() {
  is_current_ = false;
  adopted_revision_ = 0;
  adopted_number_ = 0;
}

void ViewWatcher::take_file(std::function<void()> done) {
  waiting_for_file_.push_back(std::move(done));
  has_news_.raise();
}

base::Task<> ViewWatcher::run() {
  view_ = context_.pools.view();
  expected_ = view_;
  layout_hash_ = state::layout_hash(*view_.config);
  co_await context_.pools.wait_until_adopted();
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    if (!waiting_for_file_.empty()) {
      const auto waiting = std::exchange(waiting_for_file_, {});
      configs_.clear();
      co_await publish();
      for (const auto& done : waiting) done();
    }
    const Entry& record = agreed_[context_.keys.view];
    const bool is_new = record.revision != 0 && record.revision != adopted_revision_;
    if (is_new && session_.is_registered() && agreed_.is_loaded() && objection_.empty()) co_await take(record);
  }
}

base::Task<> ViewWatcher::take(Entry record) {
  const SessionId session = session_.id();
  const auto read = [reader = reader_, bytes = std::move(record.value),
                     expected = std::exchange(expected_, std::nullopt)]() -> Reading {
    try {
      if (expected) reader->learn_rings(*expected);
      const auto [number, view] = read_numbered_view(bytes, *reader);
      return {number, view, state::layout_hash(*view.config)};
    } catch (const state::Unreadable& reason) {
      return {.error = reason.what()};
    }
  };
  Reading found = co_await offload(context_.pools, context_.offloaders.for_views, read);
  objection_ = found.error.empty() && is_of_another_deployment(*found.view.config) ? kOtherDeployment : found.error;
  if (!objection_.empty()) {
    start_over();
    co_return context_.news().raise();
  }

  if (std::exchange(layout_hash_, found.layout_hash) != found.layout_hash) {
    const std::string changes = control::list_changes(context_.pools.config(), *config_for(found.view.config));
    context_.pools.events().add(log::Level::info, "the fleet's layout is in effect: " + changes);
  }
  number_ = found.number;
  view_ = std::move(found.view);
  published_revision_ = record.revision;
  published_for_ = session;
  co_await publish();
  // In a bridge, the journals of the servers that return have stopped growing.
  Servers owed = view_.bridge_to ? returning(view_, *view_.bridge_to) : Servers();
  context_.pools.context().is_joining_fleet = !is_current_;
  owed = co_await work_off_journals(owed);
  context_.pools.context().is_joining_fleet = false;
  if (session != session_.id()) co_return;
  owed_ = std::move(owed);
  adopted_revision_ = record.revision;
  adopted_number_ = number_;
  is_current_ = true;
  context_.news().raise();
}

// Only at the first joining, so that a fleet can replace all of its servers.
bool ViewWatcher::is_of_another_deployment(const conf::Config& layout) const {
  return number_ == 0 && !have_common_server(layout, *context_.file) &&
         !(former_ && have_common_server(layout, *former_));
}

base::Task<> ViewWatcher::publish() {
  pool::View view{config_for(view_.config), view_.pools};
  if (view_.bridge_to)
    view.bridge_to =
        std::make_shared<pool::View>(pool::View{config_for(view_.bridge_to->config), view_.bridge_to->pools});
  std::erase_if(configs_, [this](const auto& entry) {
    return entry.first != view_.config && (!view_.bridge_to || entry.first != view_.bridge_to->config);
  });
  context_.pools.publish(std::move(view));
  co_await context_.pools.wait_until_adopted();
}

control::ConfigPtr ViewWatcher::config_for(const control::ConfigPtr& layout) {
  control::ConfigPtr& config = configs_[layout];
  if (!config) config = std::make_shared<conf::Config>(context_.file->with_layout_of(*layout));
  return config;
}

base::Task<Servers> ViewWatcher::work_off_journals(Servers owed) {
  const net::Time deadline = context_.loop().now() + kLongestReplay;
  for (;;) {
    std::erase_if(owed, [this](pool::ServerId id) {
      const control::Monitor* const monitor = context_.pools.monitor(id);
      return monitor == nullptr || monitor->server()->journal.is_empty();
    });
    bool may_finish = false;
    for (const pool::ServerId id : owed) {
      control::Monitor& monitor = *context_.pools.monitor(id);
      monitor.catch_up().hurry();
      may_finish = may_finish || (monitor.can_read_floor() && !monitor.server()->journal.owes_floor());
    }
    if (!may_finish || context_.loop().now() >= deadline) co_return owed;
    co_await sleep_for(context_, kReplayStep);
  }
}

}  // namespace ketamux::fleet
