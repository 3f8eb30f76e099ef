#include "conf/schema.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <set>

#include "conf/setting.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxBackends = 4096;
constexpr size_t kMaxListeners = 64;
constexpr size_t kMaxThreads = 256;
constexpr size_t kMaxNameBytes = 300;
constexpr uint64_t kMaxClients = 10'000'000;
constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;
constexpr uint64_t kMaxStreak = 1'000'000;

// `words` are in the order of the enum's values.
template <typename Enum = size_t>
Enum choose(const Setting& setting, std::initializer_list<std::string_view> words) {
  return static_cast<Enum>(setting.as(parse_choice, std::span(words.begin(), words.size())));
}

uint32_t read_count(const Setting& setting, uint64_t most) {
  return static_cast<uint32_t>(setting.as(parse_count, uint64_t{1}, most));
}

size_t read_threads(const Setting& setting) {
  if (lower_case(setting.text()) != "auto") return read_count(setting, kMaxThreads);
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  return std::clamp<size_t>(static_cast<size_t>(CPU_COUNT(&usable)), 1, kMaxThreads);
}

std::vector<Address> read_listeners(const Setting& setting) {
  std::vector<Address> listeners;
  for (const Setting& item : setting.items()) {
    if (listeners.size() == kMaxListeners) item.refuse(fmt::format("more than {} addresses", kMaxListeners));
    const Address address = item.as(parse_address, kMemcachedPort);
    if (std::ranges::count(listeners, address) != 0) item.refuse("duplicate address " + address.text());
    listeners.push_back(address);
  }
  if (listeners.empty()) setting.refuse("give at least one address");
  return listeners;
}

std::string read_name(const Setting& setting) {
  const std::string& name = setting.text();
  if (name.empty() || name.size() > kMaxNameBytes || has_control_bytes(name)) {
    setting.refuse(fmt::format("a name holds 1 to {} bytes and no control characters", kMaxNameBytes));
  }
  return name;
}

Backend read_backend(const Setting& setting) {
  Backend backend;
  std::string written;
  const auto read_address = [&](const Setting& s) {
    backend.address = s.as(parse_address, kMemcachedPort);
    written = s.text();
  };
  if (setting.is(Node::Kind::map)) {
    setting.read({{"address", read_address},
                  {"name", [&](const Setting& s) { backend.name = read_name(s); }},
                  {"weight", [&](const Setting& s) { backend.weight = read_count(s, ring::kMaxWeight); }}});
    if (written.empty()) setting.refuse("this backend has no 'address'");
  } else {
    read_address(setting);
  }
  if (backend.name.empty()) backend.name = written;
  return backend;
}

std::vector<Backend> read_backends(const Setting& setting, std::vector<Address> own_addresses) {
  std::vector<Backend> backends;
  std::set<std::string> names;
  std::set<std::string> addresses;
  for (const Setting& item : setting.items()) {
    if (backends.size() == kMaxBackends) item.refuse(fmt::format("more than {} backends", kMaxBackends));
    const Backend& backend = backends.emplace_back(read_backend(item));
    const std::string address = backend.address.text();
    if (!addresses.insert(backend.address.is_path() ? address : lower_case(address)).second) {
      item.refuse(fmt::format("duplicate backend {}; to give it more keys, set its weight", address));
    }
    if (!names.insert(backend.name).second) item.refuse("duplicate backend name " + quote(backend.name));
    if (std::ranges::any_of(own_addresses, [&](const Address& own) { return reaches(backend.address, own); })) {
      item.refuse(fmt::format("{} is the proxy's own address; give 'listen' or 'admin' another", address));
    }
  }
  if (backends.empty()) setting.refuse("list at least one memcached server");
  return backends;
}

std::optional<ring::HashTag> read_hash_tag(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  if (!setting.is(Node::Kind::scalar) || setting.text().size() != 2) {
    setting.refuse("expected two characters in quotes, as in \"{}\"");
  }
  return ring::HashTag{setting.text()[0], setting.text()[1]};
}

void read_ring(const Setting& setting, ring::Settings& ring) {
  setting.read({
      {"style", [](const Setting& s) { choose(s, {"native"}); }},
      {"distribution",
       [&](const Setting& s) {
         ring.distribution = static_cast<ring::Method>(s.as(parse_choice, ring::kMethodNames));
       }},
      {"hash", [](const Setting& s) { choose(s, {"xxh3"}); }},
      {"hash_tag", [&](const Setting& s) { ring.hash_tag = read_hash_tag(s); }},
  });
}

void read_health(const Setting& setting, Health& health) {
  setting.read({
      {"interval", [&](const Setting& s) { health.interval = s.as(parse_duration, 1ms, 24h); }},
      {"failures", [&](const Setting& s) { health.failures = read_count(s, kMaxStreak); }},
      {"successes", [&](const Setting& s) { health.successes = read_count(s, kMaxStreak); }},
  });
}

void read_limits(const Setting& setting, Limits& limits) {
  setting.read({
      {"memory", [&](const Setting& s) { limits.memory = s.as(parse_size, kMiB, 1024 * kGiB); }},
      {"value_size", [&](const Setting& s) { limits.value_size = s.as(parse_size, uint64_t{1}, kGiB); }},
      {"clients", [&](const Setting& s) { limits.clients = read_count(s, kMaxClients); }},
      {"journal", [&](const Setting& s) { limits.journal = s.as(parse_size, uint64_t{1024}, 64 * kGiB); }},
  });
}

unsigned read_mode(const Setting& setting) {
  const std::string& text = setting.text();
  const std::string digits =
      text.starts_with("0o") ? text.substr(2) : text.substr(text.size() == 4 && text[0] == '0' ? 1 : 0);
  if (digits.size() != 3 || digits.find_first_not_of("01234567") != std::string::npos) {
    setting.refuse(quote(text) + " is not a mode such as 0660");
  }
  return static_cast<unsigned>(std::stoul(digits, nullptr, 8));
}

void read_dns(const Setting& setting, Dns& dns) {
  const auto read_servers = [&](const Setting& servers) {
    for (const Setting& item : servers.items()) {
      const Address& server = dns.servers.emplace_back(item.as(parse_address, uint16_t{53}));
      if (!server.is_numeric()) item.refuse("a name server is given by its IP address");
    }
  };
  setting.read({{"servers", read_servers},
                {"refresh", [&](const Setting& s) { dns.refresh = s.as(parse_duration, 1ms, 24h); }}});
}

// Its top-level keys are the names of pools, each with `servers`.
void refuse_twemproxy_file(const Node& root) {
  for (const Entry& pool : root.entries) {
    if (pool.key == "dns" || std::ranges::count(pool.value->entries, "servers", &Entry::key) == 0) continue;
    throw Mistake(
        pool.place,
        "this looks like a twemproxy (nutcracker) file; ketamux wants 'listen' and 'backends' at the top level");
  }
}

}  // namespace

Config read_config(const NodePtr& root) {
  refuse_twemproxy_file(*root);
  Config config;
  Pool& pool = config.pool;
  const Setting file("", root, root->place);
  // These are checked against the listeners, which may come later in the file.
  std::optional<Setting> backends;
  std::optional<Setting> admin;
  file.read({
      {"listen", [&](const Setting& s) { config.listen = read_listeners(s); }},
      {"admin", [&](const Setting& s) { config.admin = admin.emplace(s).as(parse_address, kAdminPort); }},
      {"admin_token_file", [&](const Setting& s) { config.admin_token_file = s.is(Node::Kind::null) ? "" : s.text(); }},
      {"socket_mode",
       [&](const Setting& s) {
         if (!s.is(Node::Kind::null)) config.socket_mode = read_mode(s);
       }},
      {"dns", [&](const Setting& s) { read_dns(s, config.dns); }},
      {"threads", [&](const Setting& s) { config.threads = read_threads(s); }},
      {"limits", [&](const Setting& s) { read_limits(s, config.limits); }},
      {"backends", [&](const Setting& s) { backends = s; }},
      {"ring", [&](const Setting& s) { read_ring(s, pool.ring); }},
      {"timeout", [&](const Setting& s) { pool.timeout = s.as(parse_duration, 1ms, 24h); }},
      {"health", [&](const Setting& s) { read_health(s, pool.health); }},
      {"on_failure",
       [&](const Setting& s) {
         pool.on_failure = choose<OnFailure>(s, {"rehash", "fail"});
       }},
      {"read_errors",
       [&](const Setting& s) {
         pool.read_errors = choose<ReadErrors>(s, {"miss", "error"});
       }},
      {"allow_flush_all", [&](const Setting& s) { pool.allow_flush_all = s.as(parse_flag); }},
  });
  if (!backends) file.refuse("'backends' is missing: list your memcached servers under it");
  if (std::ranges::any_of(config.listen, [&](const Address& listener) { return reaches(config.admin, listener); })) {
    admin.value_or(file).refuse(config.admin.text() + " is both the admin address and in 'listen'");
  }

  std::vector<Address> own_addresses = config.listen;
  own_addresses.push_back(config.admin);
  pool.backends = read_backends(*backends, own_addresses);
  return config;
}

}  // namespace ketamux::conf
