#include "proxy/frontend/worker.h"

#include "proxy/base/log.h"
#include "proxy/protocol/answers.h"

namespace ketamux::frontend {
namespace {

// All other clients are paused meanwhile.
constexpr std::chrono::seconds kLongestWaitForClient(1);

}  // namespace

Worker::Worker(net::Loop& loop, base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats)
    : thread_(loop, memory),
      router_(thread_, channel, stats),
      context_{thread_,
               router_,
               stats,
               stats.counters.of(router_.worker()),
               stats.commands.of(router_.worker()),
               stats.misses.of(router_.worker()),
               {loop, stats, stats.counters.of(router_.worker())},
               {}} {
  router_.on_new_config([this] {
    for (auto& client : clients_) client->reconfigure();
  });
}

void Worker::serve(std::unique_ptr<net::Socket> socket, filters::Listener& listener, const ClientState& state) {
  if (router_.is_revoked(state.login) || !count_client(*socket)) return;
  std::unique_ptr<filters::UserGate> gate = router_.gate_for(listener, state.login, *socket);
  if (gate && gate->is_one_too_many()) {
    --context_.stats.clients;
    return refuse(*socket, "its user has as many clients as 'access' allows");
  }
  context_.counters.add(stats::Proxy::connections);
  const auto entry = clients_.emplace(clients_.end());
  Client& client = entry->emplace(context_, listener, std::move(socket), state.login, [this, entry] {
    --context_.stats.clients;
    clients_.erase(entry);
    report_if_done();
  });
  client.take_gate(std::move(gate));
  if (is_paused_) client.pause_at_once();
  client.restore(state);
}

bool Worker::count_client(net::Socket& socket) {
  if (++context_.stats.clients <= router_.config().limits.clients) return true;
  --context_.stats.clients;
  refuse(socket, "limits.clients is reached");
  return false;
}

void Worker::refuse(net::Socket& socket, std::string_view why) {
  static log::Throttle refusals;
  refusals.warn("turned away the client at {}: {}", socket.peer(), why);
  context_.counters.add(stats::Proxy::refused_clients);
  net::Buffer refusal(thread_.memory, net::Buffer::Use::single_message);
  refusal.append(protocol::answer::kTooManyClients);
  refusal.write_to(socket);
}

std::vector<stats::ClientFigures> Worker::busiest_clients() {
  std::vector<std::pair<double, Client*>> ranked;
  ranked.reserve(clients_.size());
  for (auto& client : clients_) ranked.emplace_back(client->rate(), &*client);
  const auto end = ranked.begin() + static_cast<ptrdiff_t>(std::min(ranked.size(), stats::kClientsShown));
  std::ranges::nth_element(ranked, end, std::greater());
  std::vector<stats::ClientFigures> busiest;
  for (auto each = ranked.begin(); each != end; ++each) busiest.push_back(each->second->figures());
  return busiest;
}

void Worker::finish_up(std::function<void()> done) {
  when_done_ = std::move(done);
  router_.finish_up();
  for (auto& client : clients_) client->finish_up();
  report_if_done();
}

void Worker::set_paused(bool is_paused) {
  is_paused_ = is_paused;
  idle_since_.reset();
  router_.set_paused(is_paused);
  for (auto& client : clients_) client->set_paused(is_paused);
}

bool Worker::come_to_rest() {
  if (!is_paused_) return false;
  const net::Time now = thread_.loop.now();
  const bool is_idle = router_.is_idle();
  if (is_idle && !idle_since_) idle_since_ = now;
  const auto is_at_rest = [](auto& client) { return client->is_at_rest(); };
  if (std::ranges::all_of(clients_, is_at_rest)) return is_idle;
  if (!is_idle || now - *idle_since_ < kLongestWaitForClient) return false;
  for (auto& client : clients_) {
    if (client->is_at_rest()) continue;
    static log::Throttle closings;
    closings.warn("closed the client at {}: it held up a takeover", client->figures().address);
    client->disconnect();
  }
  return false;
}

void Worker::add_client_states(std::vector<ClientState>& states) {
  for (auto& client : clients_) {
    if (std::optional<ClientState> state = client->state()) states.push_back(std::move(*state));
  }
}

void Worker::close_connections() {
  router_.abandon_all();
  clients_.clear();
}

// A copy that is cut short leaves its key in doubt, and a write to a far pool becomes a backlog that has to be passed
// on.
void Worker::report_if_done() {
  constexpr int kMostLooks = 100;
  if (!when_done_ || !clients_.empty()) return;
  if ((is_idle() || ++looks_ > kMostLooks) && !router_.is_forwarding()) return std::exchange(when_done_, nullptr)();
  if (!next_look_) next_look_ = thread_.loop.make_timer([this] { report_if_done(); });
  next_look_->start(std::chrono::milliseconds(2));
}

}  // namespace ketamux::frontend
