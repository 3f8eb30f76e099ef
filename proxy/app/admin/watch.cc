#include "proxy/app/admin/watch.h"

#include "proxy/fleet/member.h"

namespace ketamux::admin {
namespace {

// The others end a notice no sooner than 400 ms after it was posted, so the last one is seen.
constexpr std::chrono::milliseconds kLookInterval(250);
constexpr std::time_t kSecondsRemembered = 600;
constexpr size_t kMostLostProxies = 256;
constexpr size_t kMostReportedBytes = 500;

}  // namespace

Watch::Watch(net::Loop& loop, const Sources& sources)
    : loop_(loop), sources_(sources), samples_{{loop.now(), {}}}, timer_(loop.make_timer([this] { look(); })) {
  timer_->start(kLookInterval);
}

void Watch::look() {
  timer_->start(kLookInterval);
  Sample& sample = samples_.emplace_back(Sample{loop_.now(), {}});
  for (size_t i = 0; i < kCounters.size(); ++i) sample.totals[i] = sources_.stats.counters.total(kCounters[i]);
  while (sample.time - samples_[1].time >= kWindow) samples_.pop_front();
  look_at_proxies();
  if (sources_.member != nullptr)
    sources_.member->set_reload_error(sources_.reloads.error.substr(0, kMostReportedBytes));
}

// A proxy that stops ends its notice with a new tick. The others end that of an absent one with its last.
void Watch::look_at_proxies() {
  const std::time_t now = std::time(nullptr);
  for (const auto& [where, peer] : std::exchange(peers_, {})) {
    const control::PoolControl* const pool = sources_.pools.find(where.first);
    if (pool == nullptr || lost_.size() == kMostLostProxies) continue;
    const notices::News& news = pool->notices()->keeper.news();
    if (!news.notices().contains(where.second) && news.tick_of(notices::Kind::notice, where.second) == peer.tick)
      lost_[peer.name] = {now, peer.is_member};
  }
  for (const auto& pool : sources_.pools.all()) {
    const control::NoticeKeeper& keeper = pool->notices()->keeper;
    for (const auto& [owner, notice] : keeper.news().notices()) {
      if (notice.is_stopped) continue;
      lost_.erase(notice.name);
      const bool is_member = notice.is_in_fleet && !notice.is_remote && !keeper.is_remote();
      if (owner != keeper.owner()) peers_[{pool->name(), owner}] = {notice.name, notice.tick, is_member};
    }
  }
  std::erase_if(lost_, [now](const auto& entry) { return now - entry.second.time > kSecondsRemembered; });
}

std::vector<Figure> Watch::recent() const {
  static constexpr auto kDescriptions = describe(stats::Proxy{});
  std::vector<Figure> figures;
  figures.reserve(kCounters.size());
  for (size_t i = 0; i < kCounters.size(); ++i) {
    const uint64_t growth = sources_.stats.counters.total(kCounters[i]) - samples_.front().totals[i];
    figures.push_back({kDescriptions[static_cast<size_t>(kCounters[i])], static_cast<double>(growth)});
  }
  return figures;
}

std::set<std::string> Watch::members_by_notices() const {
  std::set<std::string> names;
  for (const auto& entry : peers_) {
    if (entry.second.is_member) names.insert(entry.second.name);
  }
  return names;
}

}  // namespace ketamux::admin
