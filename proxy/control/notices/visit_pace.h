// How often a pool's boards are read. After any news the next is likely to follow soon, so that is often at first.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

class VisitPace {
 public:
  // The pause at rest.
  void set_interval(net::Duration interval) { interval_ = interval; }
  // True if something has been said that no notice had said before. So answers, and a proxy that comes or goes with the
  // same ring, hurry nobody.
  bool note(const notices::News& news, const std::vector<Monitor*>& monitors, bool has_peers, net::Time now) {
    std::vector<uint64_t> said;
    for (const auto& [owner, notice] : news.notices()) {
      notices::Id kind = 0;
      for (const notices::Ids* list : {&notice.debts, &notice.unfit, &notice.doubts}) {
        ++kind;
        for (const notices::Id id : *list) said.push_back(id + kind);
      }
      said.insert(said.end(), notice.rings.begin(), notice.rings.end());
      if (notice.is_alone) said.push_back(0);
    }
    std::ranges::sort(said);
    said.erase(std::unique(said.begin(), said.end()), said.end());
    said.insert(said.end(), {news.history_version(), has_peers ? 1U : 0U});
    for (const Monitor* const monitor : monitors) said.push_back(monitor->board().is_answering() ? 1 : 0);
    if (said == said_) return false;
    said_ = std::move(said);
    stirred_at_ = now;
    return true;
  }

  // Until the next visit of a board that answers, and of one that does not.
  [[nodiscard]] net::Duration pause(size_t peers, net::Time now) const {
    const net::Duration least = kForEachPeer * static_cast<int64_t>(1 + peers);
    return peers == 0 ? interval_ : std::min(interval_, std::max(least, (now - stirred_at_) / 3));
  }
  [[nodiscard]] net::Duration pause_in_silence(bool is_cut_off, size_t servers) const {
    const auto while_cut_off = std::max(kWhileCutOff, kForEachServer * static_cast<int64_t>(servers));
    return is_cut_off ? std::min<net::Duration>(interval_, while_cut_off) : interval_;
  }

 private:
  static constexpr std::chrono::milliseconds kWhileCutOff{100};
  static constexpr std::chrono::milliseconds kForEachServer{5};
  static constexpr std::chrono::milliseconds kForEachPeer{1};

  net::Duration interval_{};
  std::vector<uint64_t> said_;
  net::Time stirred_at_;
};

}  // namespace ketamux::control
