#include "proxy/control/notices/roll_call.h"

namespace ketamux::control {

using notices::Id;
using notices::Past;

constexpr std::chrono::seconds kWaitForRestart(10);

// Of a proxy that has stopped.
static bool is_given_up(const notices::Notice& notice, net::Duration silence, net::Duration wait_for_restart,
                        const std::function<bool(notices::Identity)>& is_usable) {
  const bool holds_up = std::ranges::any_of(notice.debts, is_usable) || std::ranges::any_of(notice.doubts, is_usable);
  return (holds_up && silence >= net::Duration(std::chrono::milliseconds(notice.lease_ms)) / 4) ||
         (!notice.backlogs.empty() && silence >= wait_for_restart);
}

// Each call has every proxy read every board, so they are rarer among many.
bool RollCall::is_due(const notices::News& news, size_t peers, net::Duration lease, net::Duration now) {
  for (const auto& [owner, notice] : news.notices()) {
    if (notice.call <= latest_) continue;
    latest_ = notice.call;
    called_at_ = now;
    is_wanted_ = false;
  }
  const net::Duration at_rest = lease * static_cast<int64_t>(3 + peers / 16);
  return peers != 0 && (latest_ == 0 || now - called_at_ >= (is_wanted_ ? lease / 2 : at_rest));
}

std::vector<Id> RollCall::find_absent(const notices::News& news, Id owner, notices::Tick posted_call,
                                      const Round& round, const std::function<bool(notices::Identity)>& is_usable,
                                      net::Duration now) {
  std::vector<Id> absent;
  const auto before = std::exchange(silent_since_, {});
  late_.clear();
  const bool is_alone = std::ranges::all_of(
      news.notices(), [owner](const auto& each) { return each.first == owner || each.second.is_stopped; });
  // A stopped proxy may be restarting with its state. With no other proxy running, this is that restart, and has none.
  const net::Duration wait_for_restart =
      !has_looked_ && is_alone && !has_inherited_ ? net::Duration() : kWaitForRestart;
  for (const auto& [other, notice] : news.notices()) {
    if (other == owner) continue;
    const net::Duration lease = std::chrono::milliseconds(notice.lease_ms);
    const auto known = before.find(other);
    const net::Duration since =
        known != before.end() && known->second.first == notice.tick ? known->second.second : now;
    if (notice.is_stopped || notice.tick < posted_call) silent_since_[other] = {notice.tick, since};
    if (now - since >= lease / 2) late_.insert(other);
    bool is_absent = false;
    if (notice.is_stopped) {
      is_absent = is_given_up(notice, now - since, wait_for_restart, is_usable);
    } else {
      // A process that is taken over ends a moment before its successor posts the same notice again.
      const bool may_ask_host =
          notice.host != 0 && notice.host == self_.host.id() && (!has_looked_ || now - since >= lease / 10);
      is_absent = (may_ask_host && self_.host.has_ended(notice.process)) ||
                  (round.is_answered && round.answered > since + lease * 5 / 4);
    }
    if (is_absent) absent.push_back(other);
  }
  has_looked_ = true;
  return absent;
}

void end_ring(notices::News& news, Id id, const notices::Ring* ring, notices::Tick tick, const notices::Blobs& blobs) {
  if (ring == nullptr) return news.put_past(id, {.of = Past::Of::all_keys}, tick, {});
  news.put_past(ring->past, {.coverage = ring->coverage, .ring = id}, tick, {ring->tag}, blobs);
}

// The ring in use comes last, since the latest is where a new process starts from.
void end_notice(notices::News& news, Id owner, notices::Tick tick) {
  auto notice = news.notices().at(owner);
  std::ranges::reverse(notice.rings);
  for (const Id id : notice.rings) end_ring(news, id, news.ring(id), news.next_tick(tick));
  for (const notices::Identity server : notice.debts)
    news.put_past(server, {.of = Past::Of::debt}, news.next_tick(tick), notice.tags);
  news.end_notice(owner, notice.tick);
}

}  // namespace ketamux::control
