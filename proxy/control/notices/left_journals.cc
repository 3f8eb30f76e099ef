#include "proxy/control/notices/left_journals.h"

#include <fmt/core.h>

#include "proxy/control/state/journal_documents.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

using backend::Call;

constexpr size_t kPartBytes = size_t{256} << 10;
constexpr size_t kMostParts = 64;
constexpr int32_t kPartSeconds = 3600;
constexpr std::chrono::seconds kLongestStore(1);

std::string key_of(const notices::JournalPart& part) {
  return fmt::format("{}{:x}", protocol::kJournalPrefix, part.hash);
}

bool can_hold(const Monitor* monitor) {
  return monitor->was_in_a_view() && monitor->board().is_answering() && monitor->board().takes_notices();
}

}  // namespace

base::Task<> LeftJournals::leave(const std::vector<Monitor*>& monitors, notices::Identities debts, notices::Id cache) {
  state::OwedJournals owed{cache};
  for (const Monitor* const monitor : monitors) {
    const freshness::Journal& journal = monitor->server()->journal;
    if (!debts.contains(monitor->role().identity) || !journal.hides_items()) continue;
    freshness::SavedJournal& saved = owed.journals.emplace(monitor->role().identity, journal.save())->second;
    // It could replace a later flush in the journal that takes it.
    if (std::exchange(saved.flush, std::nullopt)) saved.needs_floor = true;
  }
  const auto holder = std::ranges::find_if(monitors, can_hold);
  if (owed.journals.empty() || holder == monitors.end()) co_return;
  const std::string bytes = state::write_journals(std::exchange(owed, {}));
  if (bytes.size() > kMostParts * kPartBytes) co_return;

  Parts parts;
  std::vector<Call> stores;
  for (size_t at = 0; at < bytes.size(); at += kPartBytes) {
    std::string part = bytes.substr(at, kPartBytes);
    parts.push_back({(*holder)->identity(), ring::xxh3(part)});
    stores.push_back((*holder)->connection().store(
        key_of(parts.back()), {.verb = protocol::Verb::add, .exptime = kPartSeconds}, std::move(part)));
  }
  net::Alarm deadline(context_.thread.loop, kLongestStore);
  co_await first_of(stores.back().ended(), deadline);
  if (std::ranges::all_of(stores, [](const Call& each) { return each.ended().is_raised() && each->is_accepted(); }))
    left_ = std::move(parts);
}

bool LeftJournals::take(const notices::Notice& stopped, const std::vector<Monitor*>& monitors, notices::Id cache) {
  if (is_fetching()) return false;
  if (std::exchange(wanted_, stopped.journals) != stopped.journals || !fetched_) {
    fetched_.reset();
    const auto holder = std::ranges::find(monitors, wanted_.front().holder, &Monitor::identity);
    if (holder != monitors.end() && can_hold(*holder)) fetching_.start(fetch(**holder));
    return false;
  }
  const std::optional<state::OwedJournals> owed = state::read_journals(*std::exchange(fetched_, std::nullopt));
  const auto is_there = [&](notices::Identity server) {
    return owed->journals.contains(server) && std::ranges::count(monitors, server, &Monitor::identity) != 0;
  };
  if (!owed || owed->cache != cache || !std::ranges::all_of(stopped.debts, is_there)) {
    lost_.insert(wanted_.front());
    return false;
  }
  for (const auto& [server, journal] : owed->journals) {
    for (Monitor* const monitor : monitors) {
      if (monitor->identity() == server && stopped.debts.contains(server)) monitor->catch_up().inherit(journal);
    }
  }
  return true;
}

// What it gives for a part that is gone cannot be read as a whole.
base::Task<> LeftJournals::fetch(Monitor& holder) {
  holder_ = &holder;
  std::string bytes;
  for (size_t i = 0; i < std::min(wanted_.size(), kMostParts); ++i) {
    const std::string key = key_of(wanted_[i]);
    Call read = holder.connection().call(protocol::read_command, std::string_view(key));
    read.take_value_even_without_room();
    co_await read.wait();
    if (!read->is_hit()) break;
    const std::string_view part = read->reply.body.substr(0, read->reply.body.size() - protocol::kCrlf.size());
    if (ring::xxh3(part) == wanted_[i].hash) bytes += part;
  }
  fetched_ = std::move(bytes);
  on_fetched_();
}

void LeftJournals::forget(const Monitor& monitor) {
  if (holder_ == &monitor) fetching_.abandon();
}

}  // namespace ketamux::control
