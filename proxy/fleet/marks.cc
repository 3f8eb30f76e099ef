#include "proxy/fleet/marks.h"

#include <algorithm>

#include "proxy/fleet/crossing.h"
#include "proxy/protocol/own_keys.h"
#include "ring/xxh3.h"

namespace ketamux::fleet {
namespace {

using backend::Call;
using protocol::Verb;

// In a bridge, the servers at each of its ends are counted by themselves.
std::vector<Servers> electorates_of(const pool::View& view) {
  std::vector<Servers> all{in_service(view)};
  if (view.bridge_to) all.push_back(in_service(*view.bridge_to));
  return all;
}

std::optional<uint64_t> mark_in(const Call& read) {
  if (!read->is_hit()) return std::nullopt;
  return protocol::parse_digits(read->reply.body.substr(0, read->reply.body.find(protocol::kCrlf)));
}

}  // namespace

struct Marks::Round {
  std::optional<uint64_t> raised_to;
  base::Signal has_ended;
  size_t awaited = 0;
  Found found;
};

Marks::Marks(Context& context) : context_(context), key_(protocol::fleet_mark_key(ring::xxh3(context.settings.name))) {}

base::Task<bool> Marks::allow(uint64_t generation) {
  const pool::View view = context_.pools.view();
  const Found found = co_await visit_all(view, std::nullopt);
  const auto allows = [&](pool::ServerId id) { return found.contains(id) && found.at(id) <= generation; };
  co_return std::ranges::all_of(electorates_of(view), [&](const Servers& servers) {
    return 2 * static_cast<size_t>(std::ranges::count_if(servers, allows)) > servers.size();
  });
}

base::Task<Marks::Raised> Marks::raise_to(uint64_t generation) {
  const pool::View view = context_.pools.view();
  const Found found = co_await visit_all(view, generation);
  const auto is_raised = [&](pool::ServerId id) { return found.contains(id) && found.at(id) >= generation; };
  Raised raised;
  raised.is_enough = std::ranges::all_of(electorates_of(view), [&](const Servers& servers) {
    return 2 * static_cast<size_t>(std::ranges::count_if(servers, is_raised)) >= servers.size();
  });
  for (const auto& entry : found) raised.highest = std::max(raised.highest, entry.second);
  co_return raised;
}

base::Task<Marks::Found> Marks::visit_all(const pool::View& view, std::optional<uint64_t> raised_to) {
  Servers servers;
  for (Servers& each : electorates_of(view)) servers.merge(each);
  Round round{raised_to, base::Signal(context_.loop())};
  net::Alarm deadline(context_.loop(), context_.tick());
  base::TaskGroup visits;
  for (const pool::ServerId id : servers) {
    control::Monitor& monitor = *context_.pools.monitor(id);
    if (monitor.can_read_floor()) visits.start(visit(monitor.shared_from_this(), round));
  }
  if (round.awaited != 0) co_await first_of(round.has_ended, deadline);
  co_return std::move(round.found);
}

// A mark is raised by its CAS, so that a leader which has been deposed unawares cannot lower it.
base::Task<> Marks::visit(std::shared_ptr<control::Monitor> monitor, Round& round) {
  ++round.awaited;
  const Call read = monitor->connection().call(protocol::read_command, key_);
  co_await read.wait();
  std::optional<uint64_t> mark = mark_in(read);
  if (round.raised_to && read->is_accepted() && mark < round.raised_to &&
      context_.pools.permit().has_lease(context_.loop())) {
    const uint64_t cas = read->reply.cas();
    const Verb verb = read->is_miss() ? Verb::add : cas == 0 ? Verb::replace : Verb::cas;
    const Call store = monitor->connection().store(key_, {.verb = verb, .cas = cas}, std::to_string(*round.raised_to));
    co_await store.wait();
    // A server that has no mark allows nobody, and so is as good as raised.
    if (store->reply.code == protocol::Code::stored || (read->is_miss() && store->is_error())) mark = round.raised_to;
  }
  if (mark) round.found[monitor->id()] = *mark;
  if (--round.awaited == 0) round.has_ended.raise();
}

}  // namespace ketamux::fleet
