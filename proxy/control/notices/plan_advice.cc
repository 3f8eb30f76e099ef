#include "proxy/control/notices/plan_advice.h"

namespace ketamux::control {
namespace {

bool shares_a_ring(const notices::Ring& one, const notices::Ring& other) {
  return std::ranges::any_of(one.coverage.rings, [&](const notices::Spread& spread) {
    return std::ranges::count(other.coverage.rings, spread.layout, &notices::Spread::layout) != 0;
  });
}

bool relies_on(const notices::Ring& theirs, bool is_used, const notices::Ring& next) {
  return (theirs.shape == next.shape && is_used) || (theirs.parent == next.shape && theirs.version > next.version);
}

// Whether `theirs` should come before a step from `own` to `next`.
bool overtakes(const notices::Ring& theirs, bool is_used, const notices::Ring& own, const notices::Ring& next) {
  if (theirs.shape == next.shape || theirs.shape == next.parent || !shares_a_ring(theirs, own)) return false;
  const bool is_in_use_ahead = is_used && theirs.version >= next.version;
  if (theirs.file == next.file)
    return is_in_use_ahead || std::pair(theirs.version, theirs.shape) > std::pair(next.version, next.shape);
  if (theirs.file == own.file) return is_in_use_ahead;
  // A proxy with another file relies on the warm-ups.
  return next.file == own.file && next.warm_ups.size() < own.warm_ups.size();
}

// Both were made from the same ring, at about the same time.
bool ends_warm_ups_of(const notices::Ring& one, const notices::Ring& other) {
  return one.file != other.file && one.parent == other.parent && one.version == other.version &&
         one.warm_ups.size() < other.warm_ups.size();
}

}  // namespace

const notices::Ring* PlanAdvice::newest_for(notices::Id file) const {
  const notices::Ring* newest = nullptr;
  const auto offer = [&](const notices::Ring* each) {
    if (each == nullptr || (file != 0 && each->file != file)) return;
    if (newest == nullptr || std::pair(each->version, each->shape) > std::pair(newest->version, newest->shape))
      newest = each;
  };
  offer(own_.ring_in_use());
  notices::Ids ahead;
  for (const auto& entry : news_.notices()) {
    for (const notices::Id id : entry.second.rings) {
      const notices::Ring* const ring = news_.ring(id);
      if (id == entry.second.rings[0] || ring == nullptr || !own_.in_use) {
        offer(ring);
      } else if (ring->version > own_.in_use->ring.version) {
        ahead.insert(id);
      }
    }
  }
  // These are not in use yet. One that will be dropped must not live on through those who go on from it.
  for (const notices::Id id : ahead) {
    if (news_.ring(id)->file != own_.in_use->ring.file || !is_overtaken(*news_.ring(id))) offer(news_.ring(id));
  }
  // Its proxy may have stopped since.
  const notices::Ring* const last = news_.ring(news_.last_ring());
  if (last != nullptr && own_.in_use && last->file == own_.in_use->ring.file &&
      last->version > own_.in_use->ring.version)
    offer(last);
  return newest;
}

// Every ring that is used gives floors to the servers that it leaves out. So of two that were made at the same time,
// only one should be: else a warm-up could end in one and go on in the other, where its source has lost its items.
bool PlanAdvice::is_overtaken(const notices::Ring& next) const {
  const notices::Ring& own = own_.in_use->ring;
  bool is_overtaken = false;
  for (const auto& [other, notice] : news_.notices()) {
    for (const notices::Id id : other == owner_ ? std::vector<notices::Id>() : notice.rings) {
      const notices::Ring* const theirs = news_.ring(id);
      if (theirs == nullptr) continue;
      const bool is_used = id == notice.rings[0];
      if (relies_on(*theirs, is_used, next)) return false;
      is_overtaken = is_overtaken || overtakes(*theirs, is_used, own, next);
    }
  }
  return is_overtaken;
}

const notices::Ring* PlanAdvice::overtaker_of_unused() const {
  if (!own_.in_use || own_.in_use->is_used) return nullptr;
  for (const auto& entry : news_.notices()) {
    const notices::Ring* const theirs = entry.second.rings.empty() ? nullptr : news_.ring(entry.second.rings[0]);
    if (theirs != nullptr && ends_warm_ups_of(*theirs, own_.in_use->ring)) return theirs;
  }
  return nullptr;
}

bool PlanAdvice::is_unused_overtaken() const {
  if (!own_.in_use || own_.in_use->is_used) return false;
  const notices::Ring& own = own_.in_use->ring;
  return newest_for(own.file) != &own || overtaker_of_unused() != nullptr;
}

// A process that has no ring yet takes any as the source of a warm-up.
const notices::Ring* PlanAdvice::base_for(notices::Id file, const pool::PoolView& own, bool has_peers) const {
  if (const notices::Ring* const overtaker = overtaker_of_unused()) return overtaker;
  const notices::Ring* const same = newest_for(file);
  const bool is_spoilt = same != nullptr && own_.in_use && ends_warm_ups_of(own_.in_use->ring, *same);
  if (same != nullptr && !is_spoilt && (own_.in_use || has_peers || same->version >= own.ring_version)) return same;
  if (own_.in_use) {
    const notices::Ring* const ahead = has_peers ? newest_for(own_.in_use->ring.file) : nullptr;
    return ahead != nullptr && ahead->version > own_.in_use->ring.version ? ahead : nullptr;
  }
  if (const notices::Ring* const running = has_peers ? newest_for(0) : nullptr) return running;
  const notices::Ring* const last = news_.ring(news_.last_ring());
  return last != nullptr && last->version >= own.ring_version ? last : nullptr;
}

bool PlanAdvice::update(const Situation& situation) {
  const auto& [owner, notice, servers, has_peers, has_server_behind, lease, now] = situation;
  owner_ = owner;
  const notices::Ring* const in_use = own_.ring_in_use();
  const notices::Ring* const newest = newest_for(in_use != nullptr ? in_use->file : 0);
  verdicts_.count(news_, owner, notice, servers, newest, lease / 2, now);
  const auto relies_on_warm_ups = [in_use](const auto& each) {
    return each.second.file != in_use->file && shares_a_ring(each.second, *in_use);
  };
  if (in_use != nullptr && has_peers && std::ranges::any_of(honoured_.rings(), relies_on_warm_ups)) relied_on_at_ = now;
  // Writes leave such a follower out, and their copies are made only afterwards.
  if (has_server_behind) relied_on_at_ = now;
  const auto has_other_file = [in_use](const auto& each) { return each.second.file != in_use->file; };
  const bool has_copies = own_.any_of([](const OwnRing& each) { return each.ring.copied_up_to != 0; });
  has_met_other_file_ = (has_met_other_file_ && has_copies) ||
                        (in_use != nullptr && has_peers && std::ranges::any_of(honoured_.rings(), has_other_file));

  const auto is_newest = [newest](const OwnRing& each) {
    return each.ring.shape == newest->shape && each.ring.version == newest->version;
  };
  const bool is_behind = newest != nullptr && !own_.any_of(is_newest);
  std::vector<uint64_t> gist{(is_behind ? newest->shape + newest->version : 0) + (has_peers ? 1 : 0)};
  for (const auto& [server, state] : has_peers ? verdicts_.out() : Verdicts::Out())
    gist.push_back(server + static_cast<uint64_t>(state));
  if (has_met_other_file_ && has_copies) gist.push_back(1);
  if (const notices::Ring* const overtaker = overtaker_of_unused()) gist.push_back(overtaker->shape);
  gist.insert(gist.end(), news_.drains().begin(), news_.drains().end());
  for (const auto& [key, past] : news_.past()) {
    if (past.of == notices::Past::Of::debt && servers.contains(key)) gist.push_back(past.tick);
  }
  return std::exchange(gist_, gist) != gist;
}

void PlanAdvice::judge(PoolReport& report, bool has_peers) const {
  report.relied_on_at = relied_on_at_;
  report.has_met_other_file = has_met_other_file_;
  const std::set<pool::ServerId> members(report.members.begin(), report.members.end());
  for (auto& [id, server] : report.servers) {
    const auto loss = news_.past().find(server.identity);
    server.last_loss = loss != news_.past().end() ? loss->second.tick : 0;
    if (has_peers) {
      const auto out = verdicts_.out().find(server.identity);
      server.is_fit = out == verdicts_.out().end();
      if (server.state != State::drained) server.state = server.is_fit ? State::up : out->second;
    }
    if (members.contains(id) && news_.drains().contains(server.identity)) server.state = State::drained;
  }
}

}  // namespace ketamux::control
