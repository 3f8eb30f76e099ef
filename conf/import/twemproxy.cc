#include "conf/import/twemproxy.h"

#include <fmt/format.h>

#include <map>

#include "conf/config.h"
#include "conf/import/output.h"
#include "conf/import/twemproxy_addresses.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

// The bound of our own `timeout`.
constexpr uint64_t kMostMilliseconds = 24 * 60 * 60 * 1000;

// twemproxy retries only a server that is out, but probes go to all, so they must not follow a short retry time.
constexpr uint64_t kLeastProbeMilliseconds = 500;
constexpr uint64_t kUsualProbeMilliseconds = 1000;

// twemproxy takes a list of one for any key.
Setting only_value(const Setting& setting) {
  return setting.is(Node::Kind::list) && setting.items().size() == 1 ? setting.items()[0] : setting;
}

bool is_redis_pool(const Setting& keys) {
  return std::ranges::any_of(keys.entries(), [](const auto& entry) {
    return lower_case(entry.first.text()) == "redis" && only_value(entry.second).as(parse_flag);
  });
}

class PoolConversion {
 public:
  PoolConversion(const Setting& keys, TakeNote note) : pool_{Node::Kind::map, keys.place()}, note_(std::move(note)) {
    std::vector<Setting::Field> fields{
        {"servers", [this](const Setting& s) { std::ranges::copy(s.items(), std::back_inserter(servers_)); }}};
    for (const char* key : {"listen", "hash", "hash_tag", "distribution", "timeout", "auto_eject_hosts",
                            "server_retry_timeout", "server_failure_limit", "client_connections", "redis", "redis_auth",
                            "redis_db", "backlog", "preconnect", "server_connections", "tcpkeepalive", "reuseport"}) {
      fields.push_back({key, [this, key](const Setting& s) {
                          if (!given_.emplace(key, only_value(s)).second) s.refuse("duplicate key");
                        }});
    }
    keys.read(fields);
    if (!has("listen") || servers_.empty()) keys.refuse("a pool needs 'listen' and 'servers'");
  }

  Node convert() {
    put(pool_, "listen", convert_listener(given_.at("listen"), note_));
    const bool is_random = has("distribution") && lower_case(given_.at("distribution").text()) == "random";
    if (is_random) {
      note_("'distribution: random' has no equal. It gets the native ring, where a key always goes to one backend");
    } else {
      convert_ring();
    }
    convert_timeout();
    put(pool_, "on_failure", ejects() ? "rehash" : "fail");
    if (ejects()) convert_health();
    put(pool_, "backends", convert_servers(servers_, !is_random, note_));
    note_leftovers();
    return std::move(pool_);
  }

  // 0 if the pool names no limit.
  uint64_t clients() {
    const uint64_t most = number("client_connections", 0, kMaxClients);
    if (most == 0) return 0;
    note_("'client_connections' has no equal for one pool; limits.clients counts the clients of all");
    return std::max<uint64_t>(most, Limits().clients);
  }

 private:
  [[nodiscard]] bool has(const char* key) const { return given_.contains(key); }
  [[nodiscard]] bool ejects() const { return has("auto_eject_hosts") && given_.at("auto_eject_hosts").as(parse_flag); }

  uint64_t number(const char* key, uint64_t usual, uint64_t most) {
    const uint64_t value = has(key) ? given_.at(key).as(parse_count, uint64_t{0}, uint64_t{INT32_MAX}) : usual;
    if (value > most) note_(fmt::format("'{}' is lowered to {}, the most that ketamux takes", key, most));
    return std::min(value, most);
  }

  void convert_ring() {
    Node ring = map_at(pool_.place, {{"style", "twemproxy"}});
    for (const char* key : {"distribution", "hash", "hash_tag"}) {
      if (has(key)) put(ring, key, scalar_at(given_.at(key).place(), given_.at(key).text()));
    }
    put(pool_, "ring", std::move(ring));
  }

  void convert_timeout() {
    const uint64_t timeout = number("timeout", 0, kMostMilliseconds);
    if (timeout == 0)
      return note_("waiting for ever, as twemproxy does with no timeout, has no equal. It gets the default of 1s");
    put(pool_, "timeout", format_duration(std::chrono::milliseconds(timeout)));
    note_("'timeout' counts only a backend's silence here, so a request in a queue that moves can take longer");
  }

  // A backend stays out for as long as it would have, but is probed meanwhile.
  void convert_health() {
    const uint64_t retry = number("server_retry_timeout", 30'000, kMaxStreak * kUsualProbeMilliseconds);
    const uint64_t interval = std::clamp(retry, kLeastProbeMilliseconds, kUsualProbeMilliseconds);
    if (retry < interval)
      note_(fmt::format("'server_retry_timeout' is raised to {}, because healthy backends are probed as often",
                        interval));
    Node health{Node::Kind::map, pool_.place};
    put(health, "interval", format_duration(std::chrono::milliseconds(interval)));
    put(health, "failures", std::to_string(std::max<uint64_t>(number("server_failure_limit", 2, kMaxStreak), 1)));
    put(health, "successes", std::to_string(std::max<uint64_t>((retry + interval - 1) / interval, 1)));
    put(pool_, "health", std::move(health));
  }

  void note_leftovers() {
    static const std::map<std::string, std::string_view> reasons{
        {"backlog", "listeners take the longest that the kernel allows"},
        {"preconnect", "backends are probed from the start, and connected to when needed"},
        {"server_connections", "each thread has one connection to a backend, and opens up to 4 for large values"},
        {"tcpkeepalive", "keepalive is always on"},
        {"reuseport", "use 'threads' for more cores, and --takeover for upgrades"},
        {"redis_auth", "it is for redis"},
        {"redis_db", "it is for redis"},
        {"server_retry_timeout", "it has no effect without auto_eject_hosts"},
        {"server_failure_limit", "it has no effect without auto_eject_hosts"},
    };
    for (const auto& [key, reason] : reasons) {
      const bool was_used = (key == "server_retry_timeout" || key == "server_failure_limit") && ejects();
      if (given_.contains(key) && !was_used) note_(fmt::format("'{}' is left out: {}", key, reason));
    }
  }

  Node pool_;
  TakeNote note_;
  std::map<std::string, Setting> given_;
  std::vector<Setting> servers_;
};

}  // namespace

Imported import_twemproxy(const NodePtr& root) {
  const Setting file("", root, root->place);
  std::vector<std::string> notes;
  std::set<std::string> written_names;
  Names names;
  uint64_t clients = 0;
  Node pools{Node::Kind::map, root->place};
  for (const auto& [name, keys] : file.entries()) {
    if (!keys.is(Node::Kind::map)) name.refuse("this is not a twemproxy file, in which every top-level key is a pool");
    if (!written_names.insert(name.text()).second) name.refuse("duplicate pool " + quote(name.text()));
    const TakeNote note = [&notes, pool = quote(name.text())](const std::string& text) {
      notes.push_back(fmt::format("pool {}: {}", pool, text));
    };
    if (is_redis_pool(keys)) {
      note("left out: it is a redis pool, and ketamux serves memcached only");
      continue;
    }
    const std::string own_name = names.take(name.text());
    if (own_name != name.text())
      note(fmt::format("it is named {} here, where names are plain text and ignore letter case", quote(own_name)));
    PoolConversion conversion(keys, note);
    clients = std::max(clients, conversion.clients());
    put(pools, own_name, conversion.convert());
  }
  if (pools.entries.empty())
    file.refuse(
        fmt::format("there is no memcached pool to convert{}{}", notes.empty() ? "" : "; ", fmt::join(notes, "; ")));

  Node config{Node::Kind::map, root->place};
  if (clients != 0) put(config, "limits", map_at(root->place, {{"clients", std::to_string(clients)}}));
  put(config, "pools", std::move(pools));
  place_admin(config, notes);
  return {to_yaml(config), std::move(notes)};
}

}  // namespace ketamux::conf
