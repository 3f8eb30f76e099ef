#include "proxy/pool/view_keeper.h"

#include <algorithm>

#include "proxy/net/alarm.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {
namespace {

// One slow server must not hold up the writes to all others for long.
constexpr std::chrono::milliseconds kLongestHandOver(100);

bool is_only_place(const LinkedView& view, shared::ServerId server, std::string_view key) {
  const shared::Places places = places_of(*view.pool, key);
  return places.all.size() == 1 && places.all[0].server == server && view.pool->servers.at(server).is_up;
}

}  // namespace

ViewKeeper::WriteInFlight::WriteInFlight(ViewKeeper& keeper, std::string_view key) : keeper_(keeper), key_(key) {
  append_to(keeper.writes_);
  keeper.has_no_writes_.lower();
}

ViewKeeper::WriteInFlight::~WriteInFlight() {
  unlink();
  if (keeper_.writes_.is_alone()) keeper_.has_no_writes_.raise();
}

ViewKeeper::ViewKeeper(WorkerContext& worker, std::shared_ptr<shared::PoolState> state)
    : worker_(worker),
      state_(std::move(state)),
      writes_may_go_(worker.thread.loop, true),
      has_no_writes_(worker.thread.loop, true),
      handed_over_(worker.thread.loop, true) {}

void ViewKeeper::route_by(const shared::Snapshot& snapshot, size_t index) {
  const shared::View& view = snapshot.view;
  release_writes();  // all have adopted the view before, or this one would not be out
  if (current_ && current_->pool == view.pools[index]) return;

  LinkedView next{view.number,       view.config_number,   view.config, view.config->pools[index],
                  view.pools[index], snapshot.cleared_keys};
  for (const auto& [id, server] : next.pool->servers) {
    (next.links[id] = link_to(id, snapshot))->configure(server, next.settings, next.config->limits);
  }
  const auto before = std::exchange(current_, std::make_shared<LinkedView>(std::move(next)));
  if (!before || current_->pool->places_changed_in != view.number) return;
  previous_ = before;
  if (before->pool->spreads_keys() || current_->pool->spreads_keys()) writes_may_go_.lower();
  hand_over_.start(hand_over());
}

std::shared_ptr<Link> ViewKeeper::link_to(shared::ServerId id, const shared::Snapshot& snapshot) {
  if (current_ && current_->links.contains(id)) return current_->links.at(id);
  auto link = std::make_shared<Link>(worker_.thread, worker_.number, snapshot.servers.at(id));
  // A server that joins while a delayed flush_all is pending has missed it.
  const net::Time now = worker_.thread.loop.now();
  if (const net::Time due = state_->flush_due; due > now && link->server().flush_joined.exchange(due) != due) {
    link->journal().record_flush({protocol::time_in(std::chrono::ceil<std::chrono::seconds>(due - now).count()), now});
  }
  return link;
}

base::Task<> ViewKeeper::hand_over() {
  handed_over_.lower();
  if (!writes_may_go_.is_raised()) co_await wait_for_earlier_writes();
  cut_off_below(current_->number);
  for (const auto& entry : previous_->links) {
    entry.second->doubt_writes([&](std::string_view key) { return !stays_at(entry.first, key); });
    if (!current_->links.contains(entry.first)) removed_.push_back(entry.second);
  }
  previous_.reset();
  handed_over_.raise();
}

// While new writes are held, the earlier ones can simply be waited for, and their keys are not lost.
base::Task<> ViewKeeper::wait_for_earlier_writes() {
  net::Alarm deadline(worker_.thread.loop, kLongestHandOver);
  std::vector<backend::Call> calls;
  for (const auto& entry : previous_->links) {
    if (!entry.second->is_up()) continue;
    if (backend::Call call = entry.second->call_behind_writes()) calls.push_back(std::move(call));
  }
  for (const backend::Call& call : calls) co_await first_of(call.ended(), deadline);
  co_await first_of(has_no_writes_, deadline);
}

void ViewKeeper::cut_off_below(uint64_t view_number) {
  cut_off_below_ = view_number;
  for (base::ListNode* node = &writes_.next(); node != &writes_; node = &node->next()) {
    auto& in_flight = static_cast<WriteInFlight&>(*node);
    if (in_flight.reserved_at != nullptr)
      std::exchange(in_flight.reserved_at, nullptr)->journal().record(in_flight.key_);
  }
}

// A key can leave a whole pool by the routes, just as it can leave one server.
bool ViewKeeper::stays_at(shared::ServerId server, std::string_view key) const {
  if (previous_->pool->keys->covers(key) && !current_->pool->keys->covers(key)) return false;
  return is_only_place(*previous_, server, key) && is_only_place(*current_, server, key);
}

void ViewKeeper::retire() {
  cut_off_below(kAllViews);
  release_writes();
  for (const auto& entry : current_->links) entry.second->doubt_writes([](std::string_view /*key*/) { return true; });
}

bool ViewKeeper::free_idle_links() {
  std::erase_if(removed_, [](const auto& link) { return link.use_count() == 1 && link->is_idle(); });
  return removed_.empty();
}

bool ViewKeeper::is_idle() const {
  return removed_.empty() &&
         std::ranges::all_of(current_->links, [](const auto& link) { return link.second->is_idle(); });
}

}  // namespace ketamux::pool
