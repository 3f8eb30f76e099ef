#include "proxy/fleet/member.h"

#include "conf/changes.h"
#include "proxy/control/state/view_documents.h"

namespace ketamux::fleet {
namespace {

constexpr std::chrono::seconds kLongestWaitForView(3);
constexpr int kReportsInLease = 3;

}  // namespace

Member::Member(control::Pools& pools, control::Offloaders offloaders, Store& store, const control::ConfigPtr& config,
               const control::Inheritance& inheritance)
    : pools_(pools),
      store_(store),
      settings_(*config->fleet),
      is_takeover_(inheritance.is_takeover),
      file_(config),
      file_layout_(state::layout_hash(*config)),
      inherited_(inheritance.state ? inheritance.state->view.config : nullptr),
      was_member_(inheritance.state && inheritance.state->fleet == settings_.name),
      standalone_(pools, offloaders, config, inheritance, std::bind_front(&Member::where_moved, this)),
      stored_(pools.context().thread, store, settings_.lease,
              {.first_view =
                   [this] { return View{.layout = wanted_config(), .origin = state::layout_hash(*wanted_config())}; },
               .admits =
                   [this](const View& found) {
                     return have_common_server(*found.layout, *file_) ||
                            (inherited_ && have_common_server(*found.layout, *inherited_));
                   },
               .on_news = [this] { follow(); }}),
      votes_(settings_.lease / 2) {}

void Member::start(Done started) {
  stored_.start();
  tasks_->start(begin(std::move(started)));
}

base::Task<> Member::begin(Done started) {
  net::Alarm deadline(loop(), kLongestWaitForView);
  base::Broadcast::Listener has_news(loop(), pools_.context().news);
  const auto may_come = [this] {
    return stored_.objection().empty() && stored_.failures() < std::max<size_t>(settings_.etcd.size(), 1);
  };
  for (has_news.lower(); !view() && may_come() && !is_takeover_ && !deadline.is_raised(); has_news.lower())
    co_await first_of(has_news, deadline);

  const control::ConfigPtr config = wanted_config();
  layout_ = state::layout_hash(*config);
  standalone_.begin_with(config);
  if (earlier_) standalone_.import(*std::exchange(earlier_, std::nullopt));
  has_begun_ = true;
  ++changes_;
  standalone_.start([this, started] {
    --changes_;
    follow();
    started();
  });
  tasks_->start(keep_reporting());
  tasks_->start(keep_voting());
}

// With no store it keeps the fleet's last layout, until an operator gives it another.
control::ConfigPtr Member::wanted_config() const {
  const control::ConfigPtr layout = view() ? view()->layout : was_member_ ? inherited_ : nullptr;
  if (!layout || !stored_.objection().empty() || (is_file_unreported_ && is_out_of_touch())) return file_;
  return std::make_shared<conf::Config>(file_->with_layout_of(*layout));
}

void Member::follow() {
  pools_.context().news.raise();
  if (view() && view()->earlier && !has_begun_) earlier_ = view()->earlier;
  if (!has_begun_ || !tasks_) return;
  const control::ConfigPtr config = wanted_config();
  if (const uint64_t layout = state::layout_hash(*config); std::exchange(layout_, layout) != layout) {
    ++changes_;
    standalone_.reconfigure(config, config == file_ ? "its own file is in effect" : "the fleet's layout is in effect",
                            [this] {
                              --changes_;
                              follow();
                            });
  }
  if (changes_ == 0) layout_in_effect_ = layout_;
  if (view() && changes_ == 0 && std::exchange(followed_, view()->number) != view()->number) take_drains();
  announce();
}

// It lifts only what an earlier view had. Other drains are from before the fleet, or from a proxy that is not in it.
void Member::take_drains() {
  const auto before = std::exchange(drained_by_view_, {});
  const Drains drains = drains_under(pools_.config(), *view()->layout, view()->drains);
  for (const auto& pool : control::Pools::List(pools_.all())) {
    for (const auto& monitor : pool->servers().members) {
      const bool is_drained = drains.contains({pool->name(), monitor->backend().name});
      const std::pair server(pool->name(), monitor->identity());
      if (is_drained) drained_by_view_.insert(server);
      if (!is_drained && !before.contains(server)) continue;
      if (is_drained == pool->notices()->keeper.news().drains().contains(monitor->identity())) continue;
      ++changes_;
      standalone_.set_drained(pool->name(), monitor->backend().name, is_drained,
                              [this](const std::string& /*obstacle*/) {
                                --changes_;
                                follow();
                              });
    }
  }
}

std::vector<net::Endpoint> Member::where_moved(const control::Monitor& monitor) const {
  const std::string address = monitor.backend().address.text();
  if (!view() || is_out_of_touch() || !view()->endpoints.contains(address))
    return control::Standalone::own_lookup(monitor);
  const auto chosen = net::Endpoint::parse(view()->endpoints.at(address));
  return chosen && monitor.endpoint() != chosen ? std::vector{*chosen} : std::vector<net::Endpoint>();
}

Report Member::make_report() const {
  const auto joined =
      std::chrono::floor<std::chrono::milliseconds>(started_at_.time_since_epoch() + loop().calendar_offset());
  Report report{pools_.self().name, joined.count(), followed_, file_layout_};
  report.reload_error = reload_error_;
  for (const auto& pool : pools_.all()) {
    for (const auto& monitor : pool->servers().members) {
      const conf::Backend& backend = monitor->backend();
      if (!monitor->health().is_up())
        report.unreachable.push_back((pool->name() == conf::kDefaultPool ? "" : pool->name() + "/") + backend.name);
      if (!monitor->is_named() || !monitor->endpoint() || !view()) continue;
      if (monitor->has_moved()) {
        report.moved[backend.address.text()] = monitor->name_leads_to().front().text();
      } else if (!view()->endpoints.contains(backend.address.text())) {
        report.moved[backend.address.text()] = monitor->endpoint()->text();
      }
    }
  }
  return report;
}

base::Task<> Member::keep_reporting() {
  base::Broadcast::Listener has_news(loop(), pools_.context().news);
  for (net::Alarm is_due(loop(), {});; co_await first_of(has_news, is_due)) {
    has_news.lower();
    const Report report = make_report();
    if (!is_due.is_raised() && (report == reported_ || !is_reporting_)) continue;
    is_due.set(settings_.lease / kReportsInLease);
    const net::Time sent = loop().now();
    bool is_kept = false;
    if (view() && stored_.objection().empty())
      is_kept = co_await store_.keep_report(pools_.self().seed, write_report(report));
    // Back in touch it goes by the view again, and an old one would undo what it has followed meanwhile.
    if (is_kept && is_out_of_touch()) is_kept = co_await stored_.read();
    is_reporting_ = is_kept;
    if (is_reporting_) {
      if (std::exchange(reported_, report) != report) wants_vote_.raise();
      reported_at_ = sent;
      is_file_unreported_ = is_file_unreported_ && report.layout != file_layout_;
    } else {
      is_due.set(settings_.lease / 10);
    }
    if (is_file_unreported_ || asks_for_other_layout()) follow();
    announce();
  }
}

// A member that has lost the store has no report, and the others must not decide as if it were not there.
size_t Member::members_by_notices() const {
  std::set<uint64_t> processes{pools_.self().seed};
  for (const auto& pool : pools_.all()) {
    for (const auto& entry : pool->notices()->keeper.news().notices()) {
      if (entry.second.is_in_fleet) processes.insert(entry.second.process);
    }
  }
  return processes.size();
}

base::Task<> Member::keep_voting() {
  for (;;) {
    net::Alarm next(loop(), votes_.is_waiting() ? settings_.lease / 4 : settings_.lease);
    co_await first_of(wants_vote_, next);
    wants_vote_.lower();
    if (!reported_ || !has_lease() || changes_ != 0 ||
        (!asks_for_other_layout() && reported_->moved.empty() && !votes_.is_waiting()))
      continue;
    const std::optional<std::vector<std::string>> listed = co_await store_.list_reports();
    if (!listed) continue;
    std::optional<View> chosen =
        votes_.count(*view(), read_reports(*listed), std::max(listed->size(), members_by_notices()), file_, loop());
    if (chosen) co_await stored_.write(std::move(*chosen));
  }
}

bool Member::is_serving() const {
  return std::ranges::all_of(pools_.all(), [](const auto& pool) { return pool->notices()->keeper.is_serving(); });
}

std::string Member::trouble() const {
  if (!stored_.objection().empty())
    return "this proxy goes on with no fleet, since it cannot use the fleet's view: " + stored_.objection();
  const std::string cause = store_.trouble();
  if (cause.empty() || (has_lease() && !is_refused())) return "";
  return "this member goes on as a proxy with no fleet until its store works again; " + cause;
}

// The cause changes with each server of the store that is tried, and that is no news.
void Member::announce() {
  const std::string text = trouble();
  const std::string gist = text.substr(0, text.find(';'));
  if ((text.empty() && !has_lease()) || std::exchange(announced_trouble_, gist) == gist) return;
  pools_.events().add(text.empty() ? log::Level::info : log::Level::warning,
                      text.empty() ? "this member is in touch with the fleet" : text, {.cause = text});
}

void Member::reconfigure(control::ConfigPtr config, std::string occasion, Done done) {
  const std::string changes = control::list_changes(*std::exchange(file_, config), *config);
  const uint64_t file_layout = state::layout_hash(*config);
  if (std::exchange(file_layout_, file_layout) != file_layout) is_file_unreported_ = true;
  config = wanted_config();
  layout_ = state::layout_hash(*config);
  ++changes_;
  pools_.context().news.raise();
  standalone_.change_to(config, [this, line = occasion + ": " + changes,
                                 done = std::move(done)](const std::string& /*summary*/) {
    pools_.events().add(
        log::Level::info,
        line + (asks_for_other_layout() ? "; the layout changes when more than half of the fleet asks for it" : ""));
    --changes_;
    wants_vote_.raise();
    follow();
    done();
  });
}

void Member::set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) {
  if (tasks_) tasks_->start(change_drain({pool, backend}, drained, std::move(outcome)));
}

base::Task<> Member::change_drain(std::pair<std::string, std::string> drain, bool drained, Outcome outcome) {
  if (!stored_.objection().empty())
    co_return standalone_.set_drained(drain.first, drain.second, drained, std::move(outcome));
  for (Store::Outcome written = Store::Outcome::refused; written != Store::Outcome::done;) {
    const bool has_read = co_await stored_.read();
    written = has_read ? Store::Outcome::refused : Store::Outcome::unknown;
    if (has_read && view()) {
      View next = *view();
      for (const auto& each : drains_under(*next.layout, pools_.config(), {drain}))
        drained ? void(next.drains.insert(each)) : void(next.drains.erase(each));
      if (next.drains == view()->drains) break;
      written = co_await stored_.write(std::move(next));
    }
    if (written == Store::Outcome::unknown || !stored_.objection().empty())
      co_return outcome("the fleet may not have heard of it: " + store_.trouble());
  }
  standalone_.set_drained(drain.first, drain.second, drained, std::move(outcome));
}

void Member::leave(Done done) {
  stored_.stop();
  tasks_.reset();
  requests_.start(withdraw(std::move(done)));
}

base::Task<> Member::withdraw(Done done) {
  base::Signal has_left(loop());
  standalone_.leave([&has_left] { has_left.raise(); });
  if (has_lease()) co_await store_.drop_report(pools_.self().seed);
  co_await has_left.wait();
  done();
}

void Member::ask_for_status(std::function<void(const Status&)> answer) {
  requests_.start(read_status(std::move(answer)));
}

base::Task<> Member::read_status(std::function<void(const Status&)> answer) {
  std::optional<std::vector<std::string>> listed;
  if (store_.trouble().empty() || is_refused()) listed = co_await store_.list_reports();
  if (listed && stored_.objection().empty()) last_reports_ = read_reports(*listed);
  Status status{.name = settings_.name,
                .member = pools_.self().name,
                .view = followed_,
                .layout = view() ? state::layout_hash(*view()->layout) : layout_,
                .is_serving = is_serving(),
                .trouble = trouble()};
  if (!listed && status.trouble.empty()) status.trouble = store_.trouble();
  if (view()) status.replaced = view()->replaced;
  add_members(last_reports_, status);
  answer(status);
}

}  // namespace ketamux::fleet
