// Remembers what no figure of the moment shows: trouble of the last seconds, and proxies that have gone unannounced.
#pragma once

#include <deque>
#include <map>

#include "proxy/app/admin/figures.h"

namespace ketamux::admin {

class Watch {
 public:
  static constexpr std::chrono::seconds kWindow{10};

  // It borrows the sources, and runs on the control thread.
  Watch(net::Loop& loop, const Sources& sources);

  // How much the counters of trouble have grown in the window.
  [[nodiscard]] std::vector<Figure> recent() const;
  [[nodiscard]] const LostProxies& lost_proxies() const { return lost_; }
  // The names of the members of a fleet that have a notice, whether or not they reach its store.
  [[nodiscard]] std::set<std::string> members_by_notices() const;

 private:
  static constexpr std::array kCounters{stats::Proxy::failed_requests, stats::Proxy::refused_clients,
                                        stats::Proxy::expired_waits, stats::Proxy::failed_logins};
  struct Sample {
    net::Time time;
    std::array<uint64_t, kCounters.size()> totals;
  };
  struct Peer {
    std::string name;
    notices::Tick tick;
    bool is_member;
  };

  void look();
  void look_at_proxies();

  net::Loop& loop_;
  const Sources& sources_;
  std::deque<Sample> samples_;
  std::map<std::pair<std::string, notices::Id>, Peer> peers_;  // by the pool, and the owner of the notice
  LostProxies lost_;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::admin
