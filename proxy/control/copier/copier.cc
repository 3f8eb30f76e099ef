#include "proxy/control/copier/copier.h"

#include <fmt/core.h>

#include "proxy/control/announcements.h"
#include "proxy/control/copier/givers.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

using namespace std::chrono_literals;

// Each post has every proxy read every board.
constexpr auto kBetweenPosts = 1s;
constexpr auto kBetweenPostsForEachServer = 100ms;
// So that a notice stays small.
constexpr size_t kMostCauses = 4;

bool has_finished(const notices::Copying& all, notices::Identity server) {
  return all.done.contains(server) || all.failed.contains(server);
}

notices::Id keys_of(const conf::Pool& settings, const pool::PoolView& view) {
  std::string text;
  for (const auto& [prefix, is_covered] : view.keys->rules()) text += fmt::format("{} {} ", prefix, is_covered);
  return settings.has_copier() ? ring::xxh3(takes_any_key(settings, view) ? "" : text) : 0;
}

}  // namespace

void Copier::take_view(std::shared_ptr<const pool::PoolView> view, std::shared_ptr<PoolNotices> notices) {
  const std::optional<OwnRing>& ring = notices->keeper.own().in_use;
  const bool is_due = ring && has_copies_due(*view) && obstacle_in(*view, context_.thread.loop).empty();
  const notices::Id keys = keys_of(pool_.settings(), *view);
  const bool goes_on = is_due && own_.ring == mark_of(&ring->ring) && notices == notices_ && keys == keys_ &&
                       view_->standing->permit == view->standing->permit;
  if (!goes_on) end_run();
  renewer_.take_view(view, notices, keys);
  view_ = std::move(view);
  notices_ = std::move(notices);
  notices_->keeper.set_copier(keys_ = keys);
  if (goes_on || !is_due) return;
  own_.ring = mark_of(&ring->ring);
  notices_->keeper.set_copying({});
  file_ = ring->ring.file;
  began_ = context_.thread.loop.now();
  givers_ = givers_of(*view_);
  room_.emplace(context_);
  failures_.clear();
  tasks_.start(run());
}

void Copier::stop() {
  end_run();
  renewer_.stop();
}

// Another proxy may take the next ring before it has seen how this one's share ended, so that stays posted.
void Copier::end_run() {
  if (own_.ring == 0) return;
  if (const auto sum = outcome_ == Copying::working ? of_all_keys() : std::nullopt) finish(*sum);
  if (outcome_ == Copying::working) notices_->keeper.set_copying({});
  tasks_.abandon();
  walks_.clear();
  own_ = {};
  outcome_ = Copying::working;
}

std::map<notices::Identity, std::string> Copier::failures() const {
  std::map<notices::Identity, std::string> all = failures_;
  for (const auto& entry : notices_->keeper.news().notices()) {
    for (const notices::Copying& each : entry.second.copying) all.insert(each.failed.begin(), each.failed.end());
  }
  return all;
}

Copying Copier::report() const {
  const auto copies = [this](const auto& each) {
    return each.first != notices_->keeper.owner() && each.second.copier != 0;
  };
  return keys_ != 0 || std::ranges::any_of(notices_->keeper.news().notices(), copies) ? outcome_ : Copying::off;
}

Copying Copier::take_report() {
  has_news_ = false;
  return report();
}

notices::Copying Copier::of_all(notices::Id keys) const {
  notices::Copying all = keys == keys_ ? own_ : notices::Copying();
  for (const auto& [owner, notice] : notices_->keeper.news().notices()) {
    if (owner == notices_->keeper.owner() || notice.copier != keys || notice.copying.empty() ||
        notice.copying[0].ring != own_.ring)
      continue;
    const notices::Copying& theirs = notice.copying[0];
    all.done.insert(theirs.done.begin(), theirs.done.end());
    all.failed.insert(theirs.failed.begin(), theirs.failed.end());
    all.listed_servers += theirs.listed_servers;
    for (const auto sum : {&notices::Copying::listed, &notices::Copying::checked, &notices::Copying::copied})
      all.*sum = {(all.*sum)[0] + (theirs.*sum)[0], (all.*sum)[1] + (theirs.*sum)[1]};
  }
  return all;
}

// The other proxies that copy, and have this file. They will take the next ring from this one.
std::vector<const notices::Notice*> Copier::partners() const {
  const NoticeKeeper& keeper = notices_->keeper;
  std::vector<const notices::Notice*> found;
  for (const auto& [owner, notice] : keeper.news().notices()) {
    const notices::Ring* const ring = notice.rings.empty() ? nullptr : keeper.news().ring(notice.rings[0]);
    if (owner != keeper.owner() && ring != nullptr && ring->file == file_ && notice.copier != 0)
      found.push_back(&notice);
  }
  return found;
}

// From then on, its writes leave out no follower that was contested.
bool Copier::has_begun(const notices::Notice& partner) const {
  return !partner.copying.empty() && partner.copying[0].ring == own_.ring;
}

// Nothing while some keys have yet to be copied.
std::optional<notices::Copying> Copier::of_all_keys() const {
  if (!own_.is_in_step) return std::nullopt;
  notices::Ids sets{keys_};
  for (const notices::Notice* const partner : partners()) {
    if (!has_begun(*partner) || !partner->copying[0].is_in_step) return std::nullopt;
    sets.insert(partner->copier);
  }
  sets.erase(0);
  notices::Copying sum;
  for (const notices::Id keys : sets) {
    notices::Copying all = of_all(keys);
    const auto is_over = [&](pool::ServerId id) { return has_finished(all, view_->servers.at(id).identity); };
    if (!std::ranges::all_of(givers_, is_over)) return std::nullopt;
    sum.failed.merge(all.failed);
  }
  return sets.empty() ? std::nullopt : std::optional(sum);
}

base::Task<> Copier::run() {
  net::Loop& loop = context_.thread.loop;
  const auto between_posts =
      std::max<net::Duration>(kBetweenPosts, kBetweenPostsForEachServer * std::ssize(view_->servers));
  net::Alarm next_look(loop, {});
  co_await next_look.wait();  // for the view to be published
  while (!context_.view_is_adopted.is_raised()) co_await context_.view_is_adopted.wait();
  for (net::Time posted_at = loop.now(); report() != Copying::off;) {
    const auto is_caught_up = [this](pool::ServerId id) {
      return context_.monitors.at(id)->server()->journal.is_empty();
    };
    // One change after another must not outrun a renewal.
    own_.is_in_step = own_.is_in_step || (std::ranges::all_of(serving(*view_), is_caught_up) && !renewer_.is_busy());
    const notices::Copying all = of_all(keys_);
    const bool may_walk = std::ranges::all_of(partners(), [this](const auto* each) { return has_begun(*each); });
    for (const pool::ServerId id : givers_) {
      const notices::Identity server = view_->servers.at(id).identity;
      if (may_walk && !has_finished(all, server) && walks_.size() < kMostWalks && !walks_.contains(id) &&
          is_own_share(notices_->keeper, keys_, server, own_.ring))
        tasks_.start(walk(id));
    }
    if (notices_->keeper.has_peers() && (walks_.empty() || loop.now() >= posted_at + between_posts)) {
      notices_->keeper.set_copying({own_});
      posted_at = loop.now();
    }
    if (const std::optional<notices::Copying> sum = of_all_keys()) co_return finish(*sum);
    next_look.set(std::min<net::Duration>(pool_.settings().health.interval, 100ms));
    co_await first_of(walk_ended_, next_look);
  }
  has_news_ = true;
  context_.news.raise();
}

base::Task<> Copier::walk(pool::ServerId server) {
  const ServerWalk::Surroundings around{context_, pool_, view_, jobs_, *room_, own_};
  std::string cause = co_await walks_.try_emplace(server, around, server).first->second.run();
  const notices::Identity identity = view_->servers.at(server).identity;
  if (cause.empty()) {
    own_.done.insert(identity);
  } else {
    announce_items_left(view_->servers.at(server).name, pool_.settings(), cause, events_);
    own_.failed[identity] = own_.failed.size() < kMostCauses ? std::move(cause) : "see the log";
  }
  walks_.erase(server);
  walk_ended_.pulse();
}

void Copier::finish(const notices::Copying& all) {
  outcome_ = all.failed.empty() ? Copying::done : Copying::given_up;
  last_ = status();
  failures_ = all.failed;
  for (const auto& [id, server] : view_->servers) {
    if (all.failed.contains(server.identity)) last_.left_behind[server.name] = all.failed.at(server.identity);
  }
  announce_copies(pool_.settings(), last_, context_.thread.loop.now() - began_, events_);
  has_news_ = true;
  context_.news.raise();
}

MoveStatus Copier::status() const {
  if (own_.ring == 0) {
    MoveStatus status = is_awaited() ? MoveStatus() : last_;
    status.is_moving = is_awaited();
    if (status.is_moving) status.obstacle = obstacle_in(*view_, context_.thread.loop);
    return status;
  }
  const notices::Copying all = of_all(keys_);
  MoveStatus status{.is_moving = is_awaited(), .items = all.copied[0], .bytes = all.copied[1]};
  for (const pool::ServerId id : givers_) {
    const pool::ServerView& server = view_->servers.at(id);
    if (!has_finished(all, server.identity) && status.is_moving) ++status.servers_left;
    if (all.failed.contains(server.identity)) status.left_behind[server.name] = all.failed.at(server.identity);
    if (walks_.contains(id) && !walks_.at(id).obstacle().empty())
      status.obstacle = fmt::format("backend {} lists no keys for now: {}", server.name, walks_.at(id).obstacle());
  }
  // A renewal keeps the crawlers busy too.
  if (status.is_moving && renewer_.is_busy() && (status.servers_left == 0 || !status.obstacle.empty()))
    status.obstacle = "old items are being renewed";
  if (!status.is_moving || all.listed_servers == 0) return status;
  // Those that are not listed yet are taken to be like the rest.
  const double scale = std::max(
      1.0, static_cast<double>(givers_.size() - status.left_behind.size()) / static_cast<double>(all.listed_servers));
  const auto left = [&](size_t unit) {
    return std::max(0.0, scale * static_cast<double>(all.listed[unit]) - static_cast<double>(all.checked[unit]));
  };
  status.items_left = static_cast<uint64_t>(left(0));
  status.bytes_left = static_cast<uint64_t>(left(1));
  status.items_checked = all.checked[0];
  const std::chrono::duration<double> spent = context_.thread.loop.now() - began_;
  if (all.checked[0] != 0) status.seconds_left = spent.count() * left(0) / static_cast<double>(all.checked[0]);
  return status;
}

}  // namespace ketamux::control
