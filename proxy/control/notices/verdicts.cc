#include "proxy/control/notices/verdicts.h"

namespace ketamux::control {
namespace {

struct Tally {
  size_t voters = 0;
  size_t down = 0;
  size_t unfit = 0;
  bool is_doubted = false;
};

std::map<notices::Identity, Tally> tally(const notices::News& news, notices::Id owner, const notices::Notice& own,
                                         const notices::Identities& servers) {
  std::map<notices::Identity, Tally> tallies;
  std::vector<std::pair<const notices::Notice*, const notices::Identities*>> voters{{&own, &servers}};
  for (const auto& [other, notice] : news.notices()) {
    const auto* const ring = other == owner || notice.rings.empty() ? nullptr : news.ring(notice.rings.front());
    if (ring != nullptr) voters.emplace_back(&notice, &ring->servers);
  }
  std::erase_if(voters, [](const auto& each) { return each.first->is_remote; });
  for (const auto& [notice, known] : voters) {
    for (const notices::Identities* list : {&notice->unfit, &notice->doubts}) {
      for (const notices::Identity server : *list) {
        if (servers.contains(server)) tallies[server];
      }
    }
  }
  for (auto& [server, each] : tallies) {
    for (const auto& [notice, known] : voters) {
      if (!known->contains(server)) continue;
      ++each.voters;
      each.down += notice->down.count(server);
      each.unfit += notice->unfit.count(server);
      each.is_doubted = each.is_doubted || notice->doubts.contains(server);
    }
  }
  return tallies;
}

}  // namespace

void Verdicts::count(const notices::News& news, notices::Id owner, const notices::Notice& own,
                     const notices::Identities& servers, const notices::Ring* ring, net::Duration patience,
                     pool::Time now) {
  const auto tallies = tally(news, owner, own, servers);
  const bool is_fleet =
      own.is_in_fleet || std::ranges::any_of(news.notices(), [](const auto& each) { return each.second.is_in_fleet; });
  const auto was_out = [ring](notices::Identity server) { return ring != nullptr && ring->down.contains(server); };
  const auto blamed =
      std::ranges::count_if(tallies, [&](const auto& each) { return each.second.down != 0 || was_out(each.first); });
  const bool do_half_stay = 2 * static_cast<size_t>(blamed) <= servers.size();
  const auto since_before = std::exchange(fit_for_most_since_, {});
  out_.clear();
  for (const auto& [server, each] : tallies) {
    bool is_out = is_fleet ? 2 * each.down > each.voters : each.down != 0 && (do_half_stay || each.down == each.voters);
    // A write that may still land would undo what the others store there.
    if (was_out(server) && is_fleet && !each.is_doubted && 2 * each.unfit < each.voters) {
      const pool::Time since = fit_for_most_since_[server] =
          since_before.contains(server) ? since_before.at(server) : now;
      is_out = now - since < patience;
    } else if (was_out(server)) {
      is_out = true;
    }
    if (is_out) out_[server] = each.down != 0 ? pool::State::down : pool::State::recovering;
  }
}

}  // namespace ketamux::control
