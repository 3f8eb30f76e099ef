#include "proxy/frontend/worker.h"

#include "proxy/base/log.h"
#include "proxy/protocol/answers.h"

namespace ketamux::frontend {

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
    for (auto& client : clients_) client->close_if_revoked();
  });
}

void Worker::serve(std::unique_ptr<net::Socket> socket, const std::string& address) {
  if (filters::Listener* const listener = router_.listener(address)) serve(std::move(socket), *listener, {}, {});
}

void Worker::serve(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string_view input,
                   const security::LoginId& login) {
  if (!count_in(*socket)) return;
  context_.counters.add(stats::Proxy::connections);
  const auto entry = clients_.emplace(clients_.end());
  entry->emplace(context_, listener, std::move(socket), login, [this, entry, &listener] {
    --context_.stats.clients;
    if (const net::Socket* intact = (*entry)->intact_socket(); intact != nullptr && heir_)
      heir_(intact->descriptor(), listener.address(), (*entry)->login());
    clients_.erase(entry);
    report_if_done();
  });
  if (!input.empty()) (*entry)->take_early_input(input);
}

bool Worker::count_in(net::Socket& socket) {
  if (++context_.stats.clients <= router_.config().limits.clients) return true;
  --context_.stats.clients;
  turn_away(socket, "limits.clients is reached");
  return false;
}

void Worker::turn_away(net::Socket& socket, std::string_view why) {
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

void Worker::finish_up(Heir heir, std::function<void()> done) {
  heir_ = std::move(heir);
  when_done_ = std::move(done);
  for (auto& client : clients_) client->finish_up();
  report_if_done();
}

void Worker::report_if_done() {
  if (when_done_ && clients_.empty()) std::exchange(when_done_, nullptr)();
}

}  // namespace ketamux::frontend
