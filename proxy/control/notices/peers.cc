#include "proxy/control/notices/peers.h"

#include <fmt/core.h>

#include "proxy/pool/view/places.h"

namespace ketamux::control {
namespace {

constexpr size_t kSampledKeys = 1000;

// How its ring differs from this proxy's.
std::string_view difference_of(const notices::Ring* theirs, const notices::Ring* own) {
  if (theirs == nullptr || own == nullptr) return "its ring is not known";
  if (theirs->coverage.rings.empty() || theirs->coverage.rings[0].layout != own->coverage.rings[0].layout)
    return "its file has other backends, weights or ring settings";
  if (theirs->coverage.rings[0].servers != own->coverage.rings[0].servers) return "its backends lead to other servers";
  if (theirs->coverage.pool == own->coverage.pool && theirs->coverage.rules != own->coverage.rules)
    return "its file has other routes";
  if (theirs->file != own->file) return "its file has other drains or another on_failure";
  return theirs->shape != own->shape ? "it has other backends in service, or another warm-up" : "";
}

std::string_view state_of(const notices::Notice& notice, bool is_late) {
  if (notice.is_stopped) return "stopped";
  if (is_late) return "silent";
  return notice.rings.empty() ? "starting" : "serving";
}

}  // namespace

double contested_share(const pool::PoolView& view) {
  if (!view.standing->has_disputes) return 0;
  std::vector<std::string> prefixes;
  for (const auto& [prefix, is_covered] : view.keys->rules()) {
    if (is_covered) prefixes.push_back(prefix);
  }
  for (const pool::Epoch& then : view.standing->epochs) {
    for (const auto& rule : then.keys ? then.keys->rules() : std::vector<pool::RoutedKeys::Rule>()) {
      if (view.keys->covers(rule.prefix)) prefixes.push_back(rule.prefix);
    }
  }
  size_t contested = 0;
  if (prefixes.empty()) prefixes.emplace_back();
  for (size_t i = 0; i < kSampledKeys; ++i) {
    if (places_of(view, fmt::format("{}{}", prefixes[i % prefixes.size()], i)).is_disputed) ++contested;
  }
  return static_cast<double>(contested) / kSampledKeys;
}

std::vector<PeerStatus> peers_of(const pool::PoolView& view, const NoticeKeeper& keeper, const StandingMaker& maker,
                                 std::optional<std::string_view> key) {
  std::map<notices::Id, double> shares;
  const auto share_of = [&](notices::Id claim) {
    if (shares.contains(claim) || !view.standing->has_disputes) return shares[claim];
    pool::PoolView alone_with_it = view;
    alone_with_it.standing = std::make_shared<pool::Standing>(maker.make_for(claim, view, keeper));
    return shares[claim] = key ? (places_of(alone_with_it, *key).is_disputed ? 1 : 0) : contested_share(alone_with_it);
  };
  std::vector<PeerStatus> peers;
  for (const auto& [owner, notice] : keeper.news().notices()) {
    if (owner == keeper.owner()) continue;
    PeerStatus peer{notice.name, state_of(notice, keeper.roll_call().is_late(owner))};
    if (!notice.rings.empty())
      peer.difference = difference_of(keeper.news().ring(notice.rings[0]), keeper.own().ring_in_use());
    for (const notices::Id claim : notice.rings) peer.contested_share = std::max(peer.contested_share, share_of(claim));
    for (const notices::Id claim : notice.debts) {
      if (share_of(claim) <= peer.contested_share) continue;
      peer.contested_share = share_of(claim);
      peer.difference = "a backend has missed writes that only it knows of";
    }
    if (!key || peer.contested_share > 0) peers.push_back(std::move(peer));
  }
  std::ranges::stable_sort(peers, {}, &PeerStatus::name);
  return peers;
}

}  // namespace ketamux::control
