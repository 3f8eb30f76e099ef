#include "proxy/control/discovery/lookup.h"

#include <sstream>

#include "conf/values.h"
#include "proxy/control/health/control_connection.h"

namespace ketamux::discovery {
namespace {

constexpr protocol::Command kGetCluster{.verb = protocol::Verb::stats, .line = "config get cluster"};

// It comes from the network, so it passes the checks of a file, and may not be the path of a socket.
conf::Address checked_address(const std::string& host, const std::string& port) {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  conf::Address address =
      conf::parse_address(fmt::format(fmt::runtime(is_ipv6 ? "[{}]:{}" : "{}:{}"), conf::lower_case(host), port), 0);
  if (address.is_path()) throw std::invalid_argument(conf::quote(host) + " is not a host");
  return address;
}

// A server with both kinds of address would else count twice. So IPv6 is for a name that is known to have no IPv4.
LookupResult from_addresses(const net::Resolution& found, const std::string& name) {
  if (found.endpoints.empty()) return {.error = found.error};
  if (found.unknown_family == AF_INET) return {.error = "no answer from DNS for IPv4"};
  LookupResult result;
  for (const net::Endpoint& endpoint : found.endpoints) {
    const auto [host, port] = endpoint.host_and_port();
    if (endpoint.family() == found.endpoints.front().family())
      result.members.push_back({{host, port}, {host, port}, conf::lower_case(name)});
  }
  return result;
}

// With its final dot, a target is not tried with the search list.
LookupResult from_services(const net::Services& found) try {
  LookupResult result{.error = found.error};
  for (const auto& [host, port] : found.targets) {
    const conf::Address target = checked_address(host, std::to_string(port));
    result.members.push_back({target, {target.is_numeric() ? target.host : target.host + '.', port}});
  }
  return result;
} catch (const std::invalid_argument& error) {
  return {.error = fmt::format("an SRV record is faulty: {}", error.what())};
}

// It reads "VERSION \n HOST|IP|PORT HOST|IP|PORT \n", and each IP may be empty.
LookupResult from_cluster_list(const protocol::Reply& reply) try {
  const std::optional<uint64_t> size = protocol::parse_digits(protocol::Tokens(reply.line)[3]);
  constexpr std::string_view kEnd = "END\r\n";
  if (!reply.line.starts_with("CONFIG ") || !size || *size > reply.body.size() - kEnd.size())
    throw std::invalid_argument("it is cut short, or is no list");
  std::istringstream words{std::string(reply.body.substr(0, reply.body.size() - kEnd.size()))};
  LookupResult result;
  if (!(words >> result.version)) throw std::invalid_argument("it has no version");
  for (std::string word; words >> word;) {
    if (std::ranges::count(word, '|') != 2) throw std::invalid_argument(conf::quote(word) + " is not host|ip|port");
    const size_t first = word.find('|');
    const size_t last = word.rfind('|');
    const std::string port = word.substr(last + 1);
    const conf::Address node = checked_address(word.substr(0, first), port);
    result.members.push_back(
        {node, last == first + 1 ? node : checked_address(word.substr(first + 1, last - first - 1), port), node.host});
  }
  if (result.members.empty()) throw std::invalid_argument("it is empty");
  return result;
} catch (const std::invalid_argument& error) {
  return {.error = fmt::format("the cluster's list is faulty: {}", error.what())};
}

}  // namespace

base::Task<LookupResult> Lookup::run(const conf::Discovery& entry, const conf::Pool& pool) {
  if (entry.kind == conf::Discovery::Kind::elasticache) co_return co_await ask_cluster(entry.address, pool);
  if (entry.kind == conf::Discovery::Kind::srv) {
    const net::Services services = co_await resolver_.find_services(entry.address.host);
    co_return from_services(services);
  }
  const net::Resolution addresses = co_await resolver_.find_addresses(entry.address.host, entry.address.port);
  co_return from_addresses(addresses, entry.address.host);
}

// By a new connection each time, so that it follows the name.
base::Task<LookupResult> Lookup::ask_cluster(const conf::Address& address, const conf::Pool& pool) {
  const net::Resolution found = co_await resolver_.find_addresses(address.host, address.port);
  LookupResult result{.error = found.error};
  for (size_t left = found.endpoints.size(); left > 0; --left, ++failures_) {
    // Its counters need more alignment than a coroutine's frame has.
    const auto connection = std::make_unique<control::ControlConnection>(thread_, [] {});
    connection->aim_at(found.endpoints[failures_ % found.endpoints.size()], pool.timeout,
                       backend::Credentials::of(pool.access, address, ""));
    const backend::Call call = connection->call(kGetCluster);
    co_await call.wait();
    if (call->is_accepted()) co_return from_cluster_list(call->reply);
    result.error = "`config get cluster` failed: " +
                   (call->is_error() ? conf::quote(call->reply.line) : connection->fault_behind(call->cause()).text());
    if (call->cause() != Failure::connect_failed) left = 1;  // only a refusal is quick
  }
  co_return result;
}

}  // namespace ketamux::discovery
