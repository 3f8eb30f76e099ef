#include "conf/import/twemproxy_addresses.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "conf/config.h"
#include "conf/import/output.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr const char* kGap = " \t";
constexpr size_t kLongestWholeName = 266;  // twemproxy hashes at most 272 bytes of a name and a point's number

struct Endpoint {
  Address address;
  std::string label;          // what twemproxy hashes for a server with no name
  bool is_respelled = false;  // so the address no longer gives that label
};

struct ListedServer {
  Place place;
  Endpoint endpoint;
  std::string name;
  uint64_t weight = 1;

  [[nodiscard]] const std::string& hashed_name() const { return name.empty() ? endpoint.label : name; }
};

std::pair<std::string, std::string> split_last_word(const std::string& text) {
  const size_t gap = text.find_last_of(kGap);
  if (gap == std::string::npos) return {text, ""};
  return {text.substr(0, text.find_last_not_of(kGap, gap) + 1), text.substr(gap + 1)};
}

// getaddrinfo reads `*` as this host, and takes IPv4 in short, octal and hexadecimal forms, such as 127.1.
std::string plain_host(const std::string& host) {
  if (host == "*") return "127.0.0.1";
  in_addr number{};
  if (host.find_first_of(kGap) != std::string::npos || inet_aton(host.c_str(), &number) == 0) return host;
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &number, text.data(), text.size());
}

Endpoint read_endpoint(const Setting& setting, const std::string& text, const TakeNote& note) {
  const auto parse = [&](const std::string& address) {
    return setting.as([&](const std::string& /*whole*/) { return parse_address(address, kMemcachedPort); });
  };
  if (text.starts_with('/')) return {parse(text), text + ':'};
  const size_t colon = text.ends_with(']') ? text.size() : std::min(text.rfind(':'), text.size());
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string plain = plain_host(host);
  const std::string port = text.substr(colon);
  const Address address = parse((plain.find(':') == std::string::npos ? plain : '[' + plain + ']') + port);
  if (host == "*") {
    note("to twemproxy the host '*' is loopback, and not every interface");
  } else if (plain != host) {
    note(fmt::format("the host {} became {}, which is how twemproxy reads it", quote(host), plain));
  }
  const bool has_usual_port = address.port == kMemcachedPort;
  return {address, has_usual_port ? host : host + port, plain != host || (!has_usual_port && port.starts_with(":0"))};
}

ListedServer read_server(const Setting& server, const TakeNote& note) {
  const auto [front, name] = split_last_word(server.text());
  if (name.empty() && front != server.text())
    server.refuse("after the last space twemproxy finds an empty name, and a backend cannot have that");
  if (std::ranges::count(front, ':') < (front.starts_with('/') ? 1 : 2))
    server.refuse("expected host:port:weight, and perhaps a name");
  const size_t colon = front.rfind(':');
  const std::string digits = front.substr(colon + 1);
  const uint64_t weight = server.as([&](const std::string& /*whole*/) { return parse_count(digits, 1, INT32_MAX); });
  return {server.place(), read_endpoint(server, front.substr(0, colon), note), name, weight};
}

// twemproxy binds the first address that getaddrinfo gives, and lets a socket of IPv6 take IPv4 too. Ours never does.
std::vector<std::string> hosts_served_at(const std::string& host, const TakeNote& note) {
  if (host == "*" || lower_case(host) == "localhost") {
    if (!has_ipv6()) return {"127.0.0.1"};
    note(
        fmt::format("twemproxy takes {} for ::1 or 127.0.0.1, as the host prefers, so it became both. On a host with "
                    "no IPv6, remove [::1]",
                    quote(host)));
    return {"127.0.0.1", "::1"};
  }
  in6_addr number{};
  if (inet_pton(AF_INET6, host.c_str(), &number) != 1) {
    if (!Address{host}.is_numeric()) {
      note(
          fmt::format("if {} has addresses of both IP versions, twemproxy may listen on that of IPv6, and ketamux does "
                      "on that of IPv4. For both, list them in 'listen'",
                      quote(host)));
    }
    return {host};
  }
  if (IN6_IS_ADDR_UNSPECIFIED(&number)) {
    note("twemproxy serves IPv4 too on '::', so 0.0.0.0 is added");
    return {"::", "0.0.0.0"};
  }
  if (!IN6_IS_ADDR_V4MAPPED(&number)) return {host};
  std::array<char, INET_ADDRSTRLEN> text{};
  return {inet_ntop(AF_INET, &number.s6_addr32[3], text.data(), text.size())};
}

void put_weight(Node& map, uint64_t weight) {
  if (weight != 1) put(map, "weight", std::to_string(weight));
}

// `group` has the entries of one address.
Node backend_of(const std::vector<ListedServer>& group, bool needs_name) {
  const ListedServer& first = group.front();
  Node backend = map_at(first.place, {{"address", first.endpoint.address.text()}});
  if (needs_name || !first.name.empty()) put(backend, "name", first.hashed_name());
  put_weight(backend, first.weight);
  Node aliases{Node::Kind::list, first.place};
  for (const ListedServer& other : std::span(group).subspan(1)) {
    Node alias = map_at(other.place, {{"name", other.hashed_name()}});
    put_weight(alias, other.weight);
    append(aliases, std::move(alias));
  }
  if (!aliases.items.empty()) put(backend, "aliases", std::move(aliases));
  return backend.entries.size() == 1 ? *backend.entries[0].value : backend;
}

}  // namespace

Node convert_listener(const Setting& listen, const TakeNote& note) {
  const auto [front, word] =
      listen.text().starts_with('/') ? split_last_word(listen.text()) : std::pair(listen.text(), std::string());
  const Address written = read_endpoint(listen, front, note).address;
  if (!written.is_path()) {
    Node all{Node::Kind::list, listen.place()};
    for (const std::string& host : hosts_served_at(front.starts_with("*:") ? "*" : written.host, note))
      append(all, scalar_at(listen.place(), Address{host, written.port}.text()));
    return all.items.size() == 1 ? *all.items[0] : all;
  }
  const std::string address = written.text();
  // twemproxy reads as many octal digits as there are, and 0 leaves the mode to the umask.
  const unsigned long mode = std::strtoul(word.c_str(), nullptr, 8);
  if (mode > 0777) listen.refuse(quote(word) + " is not a mode such as 0660");
  if (mode == 0) {
    if (!word.empty())
      note(fmt::format("to twemproxy {} is no mode and no part of the path, so it is left out", quote(word)));
    return scalar_at(listen.place(), address);
  }
  return map_at(listen.place(), {{"address", address}, {"mode", fmt::format("{:04o}", mode)}});
}

Node convert_servers(const std::vector<Setting>& servers, bool keeps_placement, const TakeNote& note) {
  std::vector<std::vector<ListedServer>> groups;
  std::map<std::string, size_t> group_of;
  std::set<std::string> hashed_names;
  for (const Setting& setting : servers) {
    ListedServer server = read_server(setting, note);
    if (!hashed_names.insert(server.hashed_name()).second)
      setting.refuse("duplicate server name " + quote(server.hashed_name()));
    if (keeps_placement && server.hashed_name().size() > kLongestWholeName)
      note(fmt::format("twemproxy's ketama cuts the name {} short, so keys may move", quote(server.hashed_name())));
    const auto [group, is_new] = group_of.emplace(server.endpoint.address.canonical(), groups.size());
    if (is_new) groups.emplace_back();
    if (!keeps_placement) server.weight = std::min<uint64_t>(server.weight, ring::kMaxWeight);
    if (is_new || keeps_placement) groups[group->second].push_back(std::move(server));
  }
  Node backends{Node::Kind::list, servers.front().place()};
  for (const std::vector<ListedServer>& group : groups) {
    // A backend with no name is named after its address, which another server may have for its name.
    const Endpoint& endpoint = group.front().endpoint;
    const bool is_taken = endpoint.address.text() != endpoint.label && hashed_names.contains(endpoint.address.text());
    append(backends, backend_of(group, endpoint.is_respelled || is_taken));
  }
  return backends;
}

}  // namespace ketamux::conf
