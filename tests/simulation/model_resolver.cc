#include "tests/simulation/model_resolver.h"

#include <netinet/in.h>

#include "tests/simulation/words.h"

namespace ketamux::simulation {
namespace {

constexpr uint32_t kDocumentationNet = 0xc0000200;  // 192.0.2.0

}  // namespace

size_t server_at(const net::Endpoint& endpoint) {
  if (endpoint.family() != AF_INET) return number_in(endpoint.text().substr(1));
  return ntohl(reinterpret_cast<const sockaddr_in*>(endpoint.address())->sin_addr.s_addr) - kDocumentationNet;
}

void ModelResolver::resolve(const std::string& host, uint16_t port, Thread& thread, net::Resolver::Callback callback) {
  if (const auto path = host.starts_with('/') ? net::Endpoint::literal(host, port) : std::nullopt) {
    return callback({{*path}, ""});
  }
  const auto server = static_cast<uint32_t>(server_for(name_number(host)));
  const sockaddr_in address{AF_INET, htons(port), {htonl(kDocumentationNet + server)}};
  net::Resolution answer{{net::Endpoint(reinterpret_cast<const sockaddr*>(&address), sizeof address)}, ""};
  Time due = world_.now() + world_.up_to(1ms);
  if (world_.now() < falters_until_) {
    due = world_.disturb_until(due + world_.up_to(200ms));
    if (world_.one_in(2)) answer = {{}, "server failure"};
    if (answer.endpoints.empty()) world_.count(Event::failed_lookups);
  }
  thread.run_at(due, [callback = std::move(callback), answer] { callback(answer); });
}

void ModelResolver::point(size_t name, size_t choice) {
  if (std::exchange(choices_[name], choice) == choice) return;
  world_.trace("{} now leads to server {}", host_name(name), server_for(name));
  world_.count(Event::name_moves);
}

}  // namespace ketamux::simulation
