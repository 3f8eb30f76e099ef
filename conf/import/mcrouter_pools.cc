#include "conf/import/mcrouter_pools.h"

#include <fmt/core.h>

#include <algorithm>

#include "conf/address.h"
#include "conf/values.h"

namespace ketamux::conf::mcrouter {
namespace {

constexpr size_t kMostAncestors = 32;
constexpr double kLongestTimeout = 24 * 60 * 60 * 1000;

void check_protocol(const Node& at, std::string_view protocol) {
  if (lower_case(protocol) != "ascii")
    stop(at,
         fmt::format("the protocol {} has no equal: backends must speak memcached's text protocol", quote(protocol)));
}

bool means_tls(const Node& at, std::string_view mechanism) {
  if (!is_among(mechanism, {"plain", "ssl"})) stop(at, "the security mechanism " + quote(mechanism) + " has no equal");
  return mechanism == "ssl";
}

// 0 unless the command line has one for the pool's distance, which beats the pool's own.
uint64_t timeout_by_distance(const Node& pool, const CommandLine& flags) {
  const Node* const region = member(pool, "region");
  const Node* const cluster = member(pool, "cluster");
  if (region == nullptr || cluster == nullptr || region->text.empty() || cluster->text.empty()) return 0;
  const RoutingPrefix own = flags.route_prefix().value_or(RoutingPrefix());
  if (region->text != own.region) return flags.timeout("cross-region-timeout-ms");
  return flags.timeout(cluster->text == own.cluster ? "within-cluster-timeout-ms" : "cross-cluster-timeout-ms");
}

// What the servers of a pool have in common.
Server read_defaults(const Node& pool, const CommandLine& flags) {
  Server server;
  server.timeout = flags.has("server-timeout") ? flags.timeout("server-timeout") : kUsualTimeout;
  if (const Node* const flag = member(pool, "keep_routing_prefix"))
    server.keeps_routing_prefix = text_of(*flag) == "true";
  if (const Node* const protocol = member(pool, "protocol")) check_protocol(*protocol, text_of(*protocol));
  if (const Node* const flag = member(pool, "use_ssl")) server.uses_tls = text_of(*flag) == "true";
  if (const Node* const mechanism = member(pool, "security_mech"))
    server.uses_tls = means_tls(*mechanism, text_of(*mechanism));
  if (const Node* const timeout = member(pool, "server_timeout")) {
    const double milliseconds = number_of(*timeout);
    if (milliseconds < 1 || milliseconds > kLongestTimeout) stop(*timeout, "expected a timeout from 1 ms to 24 hours");
    server.timeout = static_cast<uint64_t>(milliseconds);
  }
  if (const uint64_t timeout = timeout_by_distance(pool, flags); timeout != 0) server.timeout = timeout;
  if (server.timeout == 0) stop(pool, "waiting for ever, as with --server-timeout=0, has no equal: give a timeout");
  return server;
}

// dnssrv:NAME, dnssrv://NAME, dns://NAME or dns+PORT://NAME. A program beside mcrouter replaces these in its file.
std::optional<Server> read_discovery(const Node& node, Server server) {
  const std::string text = lower_case(node.text);
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string scheme = text.substr(0, colon);
  const bool has_slashes = text.compare(colon, 3, "://") == 0;
  const std::string name = text.substr(colon + (has_slashes ? 3 : 1));
  if (scheme == "dnssrv" && name.find_first_not_of("0123456789") != std::string::npos) {
    server.discovery = "srv";
    server.address = name;
  } else if (has_slashes && (scheme == "dns" || scheme.starts_with("dns+"))) {
    server.discovery = "dns";
    server.address = name + ':' + (scheme == "dns" ? std::to_string(kMemcachedPort) : scheme.substr(4));
  } else {
    return std::nullopt;
  }
  server.place = node.place;
  return server;
}

// host:port, [v6]:port or unix:/path, and then perhaps :protocol, :security and :compression.
Server read_access_point(const Node& node, Server server) {
  if (node.kind == Node::Kind::map) stop(node, "a route handle in place of a server has no equal");
  if (const std::optional<Server> named = read_discovery(node, server)) return *named;
  const bool is_path = text_of(node).starts_with("unix:");
  const std::string text = node.text.substr(is_path ? 5 : 0);
  size_t end = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (is_path != text.starts_with('/') || (!is_path && end == std::string::npos))
    stop(node, quote(node.text) + " is not host:port, [v6]:port or unix:/path");
  if (!is_path) end = text.find(':', end + 1);
  try {
    std::string place = text.substr(0, end);
    // mcrouter takes any host in brackets.
    if (place.starts_with('[') && !place.starts_with("[/") && std::ranges::count(place, ':') == 1)
      std::erase_if(place, [](char c) { return c == '[' || c == ']'; });
    const Address address = parse_address(place, 0);
    server.address = is_path ? address.text() : lower_case(address.text());
  } catch (const std::invalid_argument& error) {
    stop(node, error.what());
  }
  const auto next_part = [&] {
    if (end == std::string::npos) return std::string();
    const size_t start = end + 1;
    end = text.find(':', start);
    return text.substr(start, end - start);
  };
  if (const std::string protocol = next_part(); !protocol.empty()) check_protocol(node, protocol);
  if (const std::string mechanism = next_part(); !mechanism.empty()) server.uses_tls = means_tls(node, mechanism);
  if (!is_among(next_part(), {"", "notcompressed"})) stop(node, "compression has no equal");
  server.place = node.place;
  return server;
}

}  // namespace

bool are_alike(const Node& a, const Node& b) {
  const auto same_item = [](const NodePtr& x, const NodePtr& y) { return are_alike(*x, *y); };
  const auto same_entry = [](const Entry& x, const Entry& y) {
    return x.key == y.key && are_alike(*x.value, *y.value);
  };
  return &a == &b || (a.kind == b.kind && a.text == b.text && std::ranges::equal(a.items, b.items, same_item) &&
                      std::ranges::equal(a.entries, b.entries, same_entry));
}

Pools::Pools(const Node& root, const CommandLine& flags, Notes& notes) : flags_(flags), notes_(notes) {
  if (const Node* const pools = member(root, "pools")) {
    for (const Entry& entry : entries_of(*pools)) definitions_.emplace(entry.key, entry.value.get());
  }
}

void Pools::define(const Node& pool) {
  const std::string& name = text_of(required(pool, "name"));
  const Node& first = *definitions_.emplace(name, &pool).first->second;
  const bool only_refers = member(pool, "servers") == nullptr && member(pool, "inherit") == nullptr;
  if (!only_refers && !are_alike(first, pool))
    stop(pool, fmt::format("the pool {} is defined otherwise on line {}", quote(name), first.place.line));
}

const Node& Pools::definition_of(const Node& name) const {
  const auto found = definitions_.find(text_of(name));
  if (found == definitions_.end()) stop(name, "no pool is named " + quote(name.text));
  return *found->second;
}

Node Pools::with_inherited(const Node& pool) const {
  Node whole = pool;
  size_t ancestors = 0;
  for (const Node* parent = member(pool, "inherit"); parent != nullptr;) {
    if (++ancestors > kMostAncestors) stop(*parent, "'inherit' goes in a circle, or through too many pools");
    const Node& ancestor = definition_of(*parent);
    // The first entry of a key is the one that is found.
    std::ranges::copy(entries_of(ancestor), std::back_inserter(whole.entries));
    parent = member(ancestor, "inherit");
  }
  return whole;
}

const ServerPool& Pools::find(const Node& reference) {
  const Node& name = reference.kind == Node::Kind::map ? required(reference, "name") : reference;
  if (const auto found = used_.find(text_of(name)); found != used_.end()) return found->second;
  const Node keys = with_inherited(definition_of(name));
  notes_.check_keys(keys,
                    {"servers", "inherit", "protocol", "server_timeout", "use_ssl", "security_mech", "weights",
                     "region", "cluster", "keep_routing_prefix"},
                    {"connect_timeout", "qos", "tko_tracker", "hostnames", "failure_domains", "tags",
                     "enable_compression", "error_on_empty", "disable_request_deadline_check"});
  ServerPool pool{name.text, {}, member(keys, "weights")};
  const Server defaults = read_defaults(keys, flags_);
  for (const NodePtr& item : items_of(required(keys, "servers")))
    pool.servers.push_back(read_access_point(*item, defaults));
  for (const Server& server : pool.servers) {
    if (server.discovery.empty()) continue;
    notes_.add(server.place,
               server.discovery == "srv"
                   ? "these servers are discovered, and put in the order of their numbers. A list that was sorted as "
                     "text has cache-10 before cache-2, so with more than 10 servers keys can move"
                   : "these servers are discovered, and put in the order of their addresses. If mcrouter had another, "
                     "keys move");
  }
  if (pool.servers.empty()) stop(keys, fmt::format("the pool {} has no servers", quote(name.text)));
  return used_.emplace(name.text, std::move(pool)).first->second;
}

void Pools::note_unused() {
  for (const auto& [name, pool] : definitions_) {
    if (!used_.contains(name))
      notes_.add(pool->place, fmt::format("the pool {} is left out: no route uses it", quote(name)));
  }
}

}  // namespace ketamux::conf::mcrouter
