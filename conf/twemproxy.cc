#include "conf/twemproxy.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <map>
#include <sstream>

#include "conf/pool_schema.h"
#include "conf/schema.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMostMilliseconds = 24 * 60 * 60 * 1000;

NodePtr scalar(std::string text, const Setting& origin) {
  return std::make_shared<Node>(Node{Node::Kind::scalar, origin.place(), std::move(text)});
}

void put(Node& map, const std::string& key, NodePtr value) {
  const Place place = value->place;
  map.entries.push_back({lower_case(key), place, std::move(value), key});
}

NodePtr map_of(const std::string& key, NodePtr value) {
  Node map{Node::Kind::map, value->place};
  put(map, key, std::move(value));
  return std::make_shared<Node>(std::move(map));
}

void emit(const Node& node, bool on_one_line, YAML::Emitter& out) {
  if (node.kind == Node::Kind::scalar) {
    // In a flow map, other YAML readers take a colon for the end of a key.
    if (on_one_line && node.text.find(':') != std::string::npos) out << YAML::DoubleQuoted;
    out << node.text;
  } else if (node.kind == Node::Kind::list) {
    out << YAML::BeginSeq;
    for (const NodePtr& item : node.items) emit(*item, true, out);
    out << YAML::EndSeq;
  } else {
    out << (on_one_line ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const Entry& entry : node.entries) emit(*entry.value, on_one_line, out << entry.spelling);
    out << YAML::EndMap;
  }
}

// twemproxy writes IPv6 without brackets.
std::string bracketed(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (address.starts_with('/') || address.starts_with('[') || address.find(':') == colon) return address;
  return fmt::format("[{}]{}", address.substr(0, colon), address.substr(colon));
}

std::pair<std::string, std::string> two_words(const Setting& setting) {
  std::istringstream words(setting.text());
  std::pair<std::string, std::string> pair;
  words >> pair.first >> pair.second;
  if (std::string more; words >> more) setting.refuse("expected two words at most");
  return pair;
}

NodePtr convert_server(const Setting& server) {
  const auto [place, name] = two_words(server);
  const size_t colon = place.rfind(':');
  if (std::ranges::count(place, ':') < (place.starts_with('/') ? 1 : 2))
    server.refuse("expected host:port:weight, and perhaps a name");
  Node backend{Node::Kind::map, server.place()};
  put(backend, "address", scalar(bracketed(place.substr(0, colon)), server));
  if (!name.empty()) put(backend, "name", scalar(name, server));
  if (place.substr(colon + 1) != "1") put(backend, "weight", scalar(place.substr(colon + 1), server));
  return backend.entries.size() == 1 ? backend.entries[0].value : std::make_shared<Node>(std::move(backend));
}

class Conversion {
 public:
  // Null for a pool that is left out.
  NodePtr convert(const std::string& name, const Setting& keys) {
    name_ = name;
    given_.clear();
    std::vector<Setting::Field> fields;
    for (const char* key : {"listen", "servers", "hash", "hash_tag", "distribution", "timeout", "auto_eject_hosts",
                            "server_retry_timeout", "server_failure_limit", "client_connections", "redis", "redis_auth",
                            "redis_db", "backlog", "preconnect", "server_connections", "tcpkeepalive", "reuseport"}) {
      fields.push_back({key, [this, key](const Setting& s) { given_.emplace(key, s); }});
    }
    keys.read(fields);
    if (flag("redis")) {
      note("left out: it is a redis pool, and ketamux serves memcached only");
      return nullptr;
    }
    if (!has("listen") || !has("servers")) keys.refuse("a pool needs 'listen' and 'servers'");

    Node pool{Node::Kind::map, keys.place()};
    convert_listener(pool);
    convert_ring(keys, pool);
    convert_timing(keys, pool);
    Node backends{Node::Kind::list, given_.at("servers").place()};
    for (const Setting& server : given_.at("servers").items()) backends.items.push_back(convert_server(server));
    put(pool, "backends", std::make_shared<Node>(std::move(backends)));
    note_leftovers();
    return std::make_shared<Node>(std::move(pool));
  }

  std::vector<std::string> notes;
  NodePtr socket_mode;
  uint64_t clients = 0;

 private:
  [[nodiscard]] bool has(const char* key) const { return given_.contains(key); }
  [[nodiscard]] bool flag(const char* key) const { return has(key) && given_.at(key).as(parse_flag); }
  [[nodiscard]] uint64_t number(const char* key, uint64_t usual) const {
    return has(key) ? given_.at(key).as(parse_count, uint64_t{0}, kMostMilliseconds) : usual;
  }
  void note(std::string_view text) { notes.push_back(fmt::format("pool {}: {}", quote(name_), text)); }

  void convert_listener(Node& pool) {
    const Setting& listen = given_.at("listen");
    const auto [address, mode] = two_words(listen);
    put(pool, "listen", scalar(bracketed(address), listen));
    if (!mode.empty() && !socket_mode) socket_mode = scalar(mode, listen);
    if (!mode.empty())
      note("the mode of its socket became socket_mode, which holds for all sockets and is " + quote(socket_mode->text));

    const uint64_t most = number("client_connections", 0);
    if (most == 0) return;
    clients = std::max<uint64_t>({clients, most, Limits().clients});
    note("'client_connections' has no equal for one pool; limits.clients counts the clients of all");
  }

  void convert_ring(const Setting& keys, Node& pool) {
    const bool is_random = has("distribution") && lower_case(given_.at("distribution").text()) == "random";
    if (is_random)
      return note(
          "'distribution: random' has no equal. It gets the native ring, where a key always goes to one backend");
    Node ring{Node::Kind::map, keys.place()};
    put(ring, "style", scalar("twemproxy", keys));
    for (const char* key : {"distribution", "hash", "hash_tag"}) {
      if (has(key)) put(ring, key, scalar(given_.at(key).text(), given_.at(key)));
    }
    put(pool, "ring", std::make_shared<Node>(std::move(ring)));
  }

  void convert_timing(const Setting& keys, Node& pool) {
    const auto duration = [&](uint64_t milliseconds) {
      return scalar(format_duration(std::chrono::milliseconds(milliseconds)), keys);
    };
    if (const uint64_t timeout = number("timeout", 0); timeout != 0) {
      put(pool, "timeout", duration(timeout));
    } else {
      note("waiting for ever, as twemproxy does with no timeout, has no equal. It gets the default of 1s");
    }
    put(pool, "on_failure", scalar(flag("auto_eject_hosts") ? "rehash" : "fail", keys));
    if (!flag("auto_eject_hosts")) return;

    // A backend stays out for as long as it would have, but is probed meanwhile.
    const uint64_t retry = std::max<uint64_t>(number("server_retry_timeout", 30'000), 1);
    const uint64_t interval = std::min<uint64_t>(retry, 1000);
    Node health{Node::Kind::map, keys.place()};
    put(health, "interval", duration(interval));
    put(health, "failures", scalar(std::to_string(std::max<uint64_t>(number("server_failure_limit", 2), 1)), keys));
    put(health, "successes", scalar(std::to_string((retry + interval - 1) / interval), keys));
    put(pool, "health", std::make_shared<Node>(std::move(health)));
  }

  void note_leftovers() {
    static const std::map<std::string, std::string_view> reasons{
        {"backlog", "listeners take the longest that the kernel allows"},
        {"preconnect", "backends are probed from the start, and connected to when needed"},
        {"server_connections", "each thread has one connection to each backend"},
        {"tcpkeepalive", "keepalive is always on"},
        {"reuseport", "use 'threads' for more cores, and --takeover for upgrades"},
        {"redis_auth", "it is for redis"},
        {"redis_db", "it is for redis"},
        {"server_retry_timeout", "it has no effect without auto_eject_hosts"},
        {"server_failure_limit", "it has no effect without auto_eject_hosts"},
    };
    for (const auto& [key, reason] : reasons) {
      const bool was_used =
          (key == "server_retry_timeout" || key == "server_failure_limit") && flag("auto_eject_hosts");
      if (given_.contains(key) && !was_used) note(fmt::format("'{}' is left out: {}", key, reason));
    }
  }

  std::string name_;
  std::map<std::string, Setting> given_;
};

}  // namespace

Imported import_twemproxy(const NodePtr& root) {
  const Setting file("", root, root->place);
  Conversion conversion;
  Node pools{Node::Kind::map, root->place};
  for (const auto& [name, keys] : file.entries()) {
    if (!keys.is(Node::Kind::map)) name.refuse("this is not a twemproxy file, in which every top-level key is a pool");
    if (NodePtr pool = conversion.convert(name.text(), keys)) put(pools, name.text(), std::move(pool));
  }
  if (pools.entries.empty())
    file.refuse(fmt::format("there is no memcached pool to convert{}{}", conversion.notes.empty() ? "" : "; ",
                            fmt::join(conversion.notes, "; ")));

  Node config{Node::Kind::map, root->place};
  if (conversion.socket_mode) put(config, "socket_mode", conversion.socket_mode);
  if (conversion.clients != 0)
    put(config, "limits", map_of("clients", scalar(std::to_string(conversion.clients), file)));
  put(config, "pools", std::make_shared<Node>(std::move(pools)));
  // The nodes have the places of their originals, so a mistake points into the user's file.
  read_config(std::make_shared<Node>(config));

  YAML::Emitter out;
  emit(config, false, out);
  return {std::string(out.c_str()) + '\n', std::move(conversion.notes)};
}

}  // namespace ketamux::conf
