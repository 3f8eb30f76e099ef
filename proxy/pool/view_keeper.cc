#include "proxy/pool/view_keeper.h"

#include <algorithm>
#include <set>

#include "proxy/net/alarm.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

// One slow server must not hold up the writes to all others for long.
constexpr std::chrono::milliseconds kLongestHandOver(100);

bool every_key(std::string_view /*key*/) { return true; }

bool is_only_place(const LinkedView& view, ServerId server, std::string_view key) {
  const Places places = places_of(*view.pool, key);
  return places.all.size() == 1 && places.all[0].server == server && view.pool->servers.at(server).is_up;
}

}  // namespace

ViewKeeper::WriteInFlight::WriteInFlight(ViewKeeper& keeper, std::string_view key, uint64_t view_number,
                                         std::span<const Place> places)
    : keeper_(keeper), key_(key), view_number_(view_number), places_(places) {
  append_to(keeper.writes_);
}

ViewKeeper::WriteInFlight::~WriteInFlight() {
  unlink();
  if (view_number_ < keeper_.current_->number) keeper_.write_ended_.pulse();
}

ViewKeeper::ViewKeeper(WorkerContext& worker, std::shared_ptr<PoolState> state)
    : worker_(worker),
      state_(std::move(state)),
      gate_moved_(worker.thread.loop),
      write_ended_(worker.thread.loop),
      handed_over_(worker.thread.loop, true) {}

void ViewKeeper::route_by(const Snapshot& snapshot, size_t index) {
  const View& view = snapshot.view;
  const conf::Pool& settings = view.config->pools[index];
  const auto next_pool = view.bridge_to ? view.bridge_to->pool_named(settings.name) : view.pools[index];
  release_writes();  // all have adopted the view before, or this one would not be out
  if (current_ && current_->pool == view.pools[index] && current_->next_pool == next_pool &&
      current_->config == view.config)
    return;

  LinkedView next{snapshot.number, snapshot.config_number, view.config,          settings, view.pools[index],
                  next_pool,       snapshot.permit,        snapshot.cleared_keys};
  const std::set<ServerId> members(next.pool->placement.servers.begin(), next.pool->placement.servers.end());
  for (const auto& [id, server] : next.pool->servers) {
    (next.links[id] = link_to(id, snapshot))
        ->configure(server, !members.contains(id), next.settings, next.config->limits, next.permit);
  }
  std::set<std::string_view> near;
  for (const conf::Backend& backend : settings.backends) {
    if (next.config->is_in_own_zone(backend)) near.insert(backend.name);
  }
  for (const auto& [id, link] : next.links) link->set_near(near.contains(next.pool->servers.at(id).name));
  const auto before = std::exchange(current_, std::make_shared<LinkedView>(std::move(next)));
  if (!before || (!current_->is_in_fleet() && current_->pool->changes_of_places == before->pool->changes_of_places))
    return;
  previous_ = before;
  handed_over_.lower();
  hand_over_.start(current_->is_in_fleet() ? hand_over_in_fleet() : hand_over());
}

void ViewKeeper::release_writes() {
  holds_writes_ = false;
  gate_moved_.pulse();
}

bool ViewKeeper::may_write(std::string_view key) const {
  if (!current_->is_bridge() || cut_off_below_ == kAllViews) return !holds_writes_;
  Places places;
  return !key.empty() && !current_->find_places(key, places);
}

void ViewKeeper::note_unanswered_copy(ServerId target) {
  const net::Time now = worker_.thread.loop.now();
  std::erase_if(copies_may_land_until_, [now](const auto& entry) { return entry.second <= now; });
  copies_may_land_until_[target] = now + std::chrono::seconds(protocol::kPlaceholderSeconds + 1);
}

std::shared_ptr<Link> ViewKeeper::link_to(ServerId id, const Snapshot& snapshot) {
  if (current_ && current_->links.contains(id)) return current_->links.at(id);
  auto link = std::make_shared<Link>(worker_.thread, worker_.number, id, snapshot.servers.at(id));
  // A server that joins while a delayed flush_all is pending has missed it.
  const net::Time now = worker_.thread.loop.now();
  if (const net::Time due = state_->flush_due; due > now && link->server().flush_joined.exchange(due) != due) {
    link->journal().record_flush({protocol::time_in(std::chrono::ceil<std::chrono::seconds>(due - now).count()), now});
  }
  return link;
}

base::Task<> ViewKeeper::hand_over() {
  holds_writes_ = previous_->pool->spreads_keys() || current_->pool->spreads_keys();
  if (holds_writes_) co_await wait_for_earlier_writes();
  cut_off_below(current_->number);
  for (const auto& entry : previous_->links)
    entry.second->doubt_writes([&](std::string_view key) { return !stays_at(entry.first, key); });
  end_hand_over();
}

// Other members do not know which keys this one doubts, so earlier writes are waited for until they end or time out.
// Only a server that is going out of service holds nobody up: its writes are in doubt at once.
base::Task<> ViewKeeper::hand_over_in_fleet() {
  while (has_earlier_writes_to_wait_for()) co_await write_ended_.wait();
  cut_off_below(current_->number);
  std::vector<backend::Call> calls;
  for (const auto& [id, link] : previous_->links) {
    is_going_out(id) ? link->doubt_writes(every_key) : link->call_behind_writes(calls);
  }
  for (const backend::Call& call : calls) co_await call.wait();
  net::Time settled = worker_.thread.loop.now();
  for (const auto& [id, until] : copies_may_land_until_) {
    if (current_->is_bridge() && !is_going_out(id)) settled = std::max(settled, until);
  }
  if (settled > worker_.thread.loop.now()) {
    net::Alarm alarm(worker_.thread.loop, settled - worker_.thread.loop.now());
    co_await alarm.wait();
  }
  end_hand_over();
}

void ViewKeeper::end_hand_over() {
  for (const auto& entry : previous_->links) {
    entry.second->journal().record_those_in_doubt([&](std::string_view key) { return has_left(entry.first, key); });
    if (!current_->links.contains(entry.first)) removed_.push_back(entry.second);
  }
  previous_.reset();
  handed_over_.raise();
}

bool ViewKeeper::is_going_out(ServerId server) const {
  const auto& next = current_->next_pool;
  return next && next->servers.contains(server) && !next->servers.at(server).is_up;
}

bool ViewKeeper::has_earlier_writes_to_wait_for() {
  // One that was out already fails its calls at once.
  const auto may_hang = [this](const Place& place) {
    const auto before = previous_->pool->servers.find(place.server);
    return before != previous_->pool->servers.end() && before->second.is_up && is_going_out(place.server);
  };
  for (base::ListNode* node = &writes_.next(); node != &writes_; node = &node->next()) {
    const auto& write = static_cast<WriteInFlight&>(*node);
    if (write.view_number_ < current_->number && write.view_number_ >= cut_off_below_ &&
        !(current_->is_in_fleet() && std::ranges::any_of(write.places_, may_hang)))
      return true;
  }
  return false;
}

// While new writes are held, the earlier ones can simply be waited for, and their keys are not lost.
base::Task<> ViewKeeper::wait_for_earlier_writes() {
  net::Alarm deadline(worker_.thread.loop, kLongestHandOver);
  std::vector<backend::Call> calls;
  for (const auto& entry : previous_->links) {
    if (entry.second->is_up()) entry.second->call_behind_writes(calls);
  }
  for (const backend::Call& call : calls) co_await first_of(call.ended(), deadline);
  while (has_earlier_writes_to_wait_for() && !deadline.is_raised()) co_await first_of(write_ended_, deadline);
}

void ViewKeeper::cut_off_below(uint64_t view_number) {
  cut_off_below_ = view_number;
  for (base::ListNode* node = &writes_.next(); node != &writes_; node = &node->next()) {
    auto& in_flight = static_cast<WriteInFlight&>(*node);
    if (in_flight.reserved_at != nullptr && in_flight.view_number_ < view_number)
      std::exchange(in_flight.reserved_at, nullptr)->journal().record(in_flight.key_);
  }
}

// A key can leave a whole pool by the routes, just as it can leave one server.
bool ViewKeeper::stays_at(ServerId server, std::string_view key) const {
  if (previous_->pool->keys->covers(key) && !current_->pool->keys->covers(key)) return false;
  return is_only_place(*previous_, server, key) && is_only_place(*current_, server, key);
}

// So that neither the server nor its journal gets the key's writes any more.
bool ViewKeeper::has_left(ServerId server, std::string_view key) const {
  if (previous_->pool->keys->covers(key) && !current_->pool->keys->covers(key)) return true;
  const Places places = places_of(*current_->pool, key);
  return std::ranges::count(places.all, server, &Place::server) == 0 && !places.other_homes.contains(server);
}

void ViewKeeper::retire() {
  cut_off_below(kAllViews);
  release_writes();
  for (const auto& entry : current_->links) {
    entry.second->doubt_writes(every_key);
    entry.second->journal().record_those_in_doubt(every_key);
  }
}

bool ViewKeeper::free_idle_links() {
  std::erase_if(removed_, [](const auto& link) {
    return link.use_count() == 1 && link->is_idle() && !link->has_abandoned_connections();
  });
  return removed_.empty();
}

bool ViewKeeper::has_abandoned_connections() const {
  return std::ranges::any_of(removed_, &Link::has_abandoned_connections) ||
         std::ranges::any_of(current_->links,
                             [](const auto& link) { return link.second->has_abandoned_connections(); });
}

bool ViewKeeper::is_idle() const {
  return std::ranges::all_of(removed_, &Link::is_idle) &&
         std::ranges::all_of(current_->links, [](const auto& link) { return link.second->is_idle(); });
}

}  // namespace ketamux::pool
