#include "conf/pool_schema.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "conf/security_schema.h"
#include "conf/values.h"
#include "ring/dialect.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxAliases = 256;
constexpr uint64_t kLeastNearMemory = 64 << 10;
constexpr std::array<std::string_view, 3> kDiscoveryKinds{"dns", "srv", "elasticache"};

template <typename Choices>
size_t choose_among(const Setting& setting, const Choices& choices, auto name_of) {
  std::vector<std::string_view> names(choices.size());
  std::ranges::transform(choices, names.begin(), name_of);
  return setting.as(parse_choice, names);
}

// It stands in for the backends that will be found, and gives them its weight, zone and drain.
void make_placeholder(const Setting& setting, Discovery::Kind kind, Backend& backend, Pool& pool) {
  const std::string_view word = kDiscoveryKinds[static_cast<size_t>(kind)];
  if (!backend.name.empty()) setting.refuse("with 'discover', each backend that is found brings its own name");
  if (backend.address.is_path() || (kind == Discovery::Kind::srv && backend.address.is_numeric()))
    setting.refuse(fmt::format("'discover: {}' needs a host name", word));
  if (pool.ring.style == ring::Style::spymemcached && kind != Discovery::Kind::dns)
    setting.refuse("spymemcached hashes a server's IP address too, so it goes only with 'discover: dns'");
  const std::string place = kind == Discovery::Kind::srv ? backend.address.host : backend.address.text();
  backend.name = backend.origin = fmt::format("{} {}", word, lower_case(place));
  pool.discoveries.push_back({kind, std::exchange(backend.address, {backend.name}), backend.name});
}

// twemproxy's rings are made from the weights' ratios, and so take any.
uint32_t read_weight(const Setting& setting, const Pool& pool) {
  return read_count(setting, pool.ring.style == ring::Style::twemproxy ? INT32_MAX : ring::kMaxWeight);
}

std::vector<ring::Alias> read_aliases(const Setting& setting, const Pool& pool) {
  if (pool.ring.style != ring::Style::twemproxy)
    setting.refuse("only the twemproxy style has aliases; to give a backend more keys, set its weight");
  std::vector<ring::Alias> aliases;
  for (const Setting& item : setting.items()) {
    if (aliases.size() == kMaxAliases) item.refuse(fmt::format("more than {} aliases", kMaxAliases));
    ring::Alias& alias = aliases.emplace_back();
    const auto take_name = [&](const Setting& s) { alias.name = read_name(s); };
    if (!item.is(Node::Kind::map)) {
      take_name(item);
      continue;
    }
    item.read({{"name", take_name}, {"weight", [&](const Setting& s) { alias.weight = read_weight(s, pool); }}});
    if (alias.name.empty()) item.refuse("this alias has no 'name'");
  }
  return aliases;
}

Backend read_backend(const Setting& setting, Pool& pool) {
  Backend backend;
  std::string written;
  std::string server_name;
  std::optional<Discovery::Kind> discovery;
  const auto read_address = [&](const Setting& s) {
    backend.address = s.as(parse_address, kMemcachedPort);
    written = s.text();
  };
  if (setting.is(Node::Kind::map)) {
    setting.read({{"address", read_address},
                  {"name", [&](const Setting& s) { backend.name = read_name(s); }},
                  {"weight", [&](const Setting& s) { backend.weight = read_weight(s, pool); }},
                  {"spare", [&](const Setting& s) { backend.is_spare = s.as(parse_flag); }},
                  {"aliases", [&](const Setting& s) { backend.aliases = read_aliases(s, pool); }},
                  {"zone", [&](const Setting& s) { backend.zone = read_name(s); }},
                  {"server_name", [&](const Setting& s) { server_name = read_server_name(s); }},
                  {"drained", [&](const Setting& s) { backend.is_drained = s.as(parse_flag); }},
                  {"discover", [&](const Setting& s) { discovery = s.choice<Discovery::Kind>(kDiscoveryKinds); }}});
    if (written.empty()) setting.refuse("this backend has no 'address'");
    if (!backend.aliases.empty() && (backend.is_spare || discovery))
      setting.refuse("'aliases' goes with neither 'spare' nor 'discover'");
    if (backend.is_spare && backend.weight > ring::kMaxWeight)
      setting.refuse(fmt::format("a spare's weight is at most {}", ring::kMaxWeight));
  } else {
    read_address(setting);
  }
  const Address& address = backend.address;
  if (!server_name.empty()) {
    if (!pool.access.tls)
      setting.refuse("'server_name' is the name in a server's certificate, and needs 'backend_tls'");
    if (discovery) setting.refuse("with 'discover', the name goes in 'backend_tls.server_name'");
    pool.access.server_names[address.text()] = server_name;
  } else if (pool.access.tls && pool.access.tls->server_name.empty() && address.is_path()) {
    setting.refuse("a Unix socket has no name to check a certificate against: set 'backend_tls.server_name'");
  }
  if (discovery) make_placeholder(setting, *discovery, backend, pool);
  if (!backend.name.empty()) return backend;

  if (pool.ring.style == ring::Style::spymemcached && (!address.is_numeric() || address.text().starts_with('['))) {
    setting.refuse(
        fmt::format("spymemcached hashes a server's IP address too: give this one a name such as \"{}/10.0.0.1:{}\"",
                    address.host, address.port));
  }
  pool.name_by_address(backend, written, address);
  return backend;
}

std::optional<ring::HashTag> read_hash_tag(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  if (!setting.is(Node::Kind::scalar) || setting.text().size() != 2) {
    setting.refuse("expected two characters in quotes, as in \"{}\"");
  }
  return ring::HashTag{setting.text()[0], setting.text()[1]};
}

// Another style brings its own defaults, in place of what is inherited.
void read_ring(const Setting& setting, ring::Settings& ring) {
  ring::Style style = ring.style;
  std::optional<Setting> distribution;
  std::optional<Setting> hash;
  setting.read({
      {"style",
       [&](const Setting& s) {
         style = static_cast<ring::Style>(choose_among(s, ring::dialects(), &ring::Dialect::name));
       }},
      {"distribution", [&](const Setting& s) { distribution = s; }},
      {"hash", [&](const Setting& s) { hash = s; }},
      {"hash_tag", [&](const Setting& s) { ring.hash_tag = read_hash_tag(s); }},
  });
  const ring::Dialect& dialect = ring::dialect_of(style);
  if (std::exchange(ring.style, style) != style) {
    ring.distribution = dialect.methods.front();
    ring.hash = dialect.hashes.front();
  }
  const auto method_name = [](ring::Method method) { return ring::kMethodNames[static_cast<size_t>(method)]; };
  const auto hash_name = [](ring::Hash each) { return function_of(each).name; };
  if (distribution) ring.distribution = dialect.methods[choose_among(*distribution, dialect.methods, method_name)];
  if (hash) ring.hash = dialect.hashes[choose_among(*hash, dialect.hashes, hash_name)];
  if (style != ring::Style::mcrouter) return;
  const ring::Hash its_hash = ring.distribution == ring::Method::furc ? ring::Hash::murmur64a : ring::Hash::crc32a;
  if (hash && ring.hash != its_hash)
    hash->refuse(
        fmt::format("mcrouter's {} always hashes with {}", method_name(ring.distribution), hash_name(its_hash)));
  ring.hash = its_hash;
}

// In this style each zone is a list with a placement of its own, and holds one copy.
void check_mcrouter_zones(const Pool& pool, const Setting& backends) {
  std::set<std::string> zones;
  for (const Backend& backend : pool.backends) {
    if (!backend.is_spare) zones.insert(backend.zone);
  }
  if (pool.ring.style != ring::Style::mcrouter || pool.ring.replicas == 1 || zones == std::set<std::string>{""}) return;
  if (zones.contains("") || zones.size() != pool.ring.replicas) {
    backends.refuse(
        fmt::format("in the mcrouter style each zone holds one copy: put all backends in {} zones, as many as "
                    "'replicas', or none in any",
                    pool.ring.replicas));
  }
}

void read_health(const Setting& setting, Health& health) {
  setting.read({
      {"interval", [&](const Setting& s) { health.interval = s.as(parse_duration, 1ms, 24h); }},
      {"failures", [&](const Setting& s) { health.failures = read_count(s, kMaxStreak); }},
      {"successes", [&](const Setting& s) { health.successes = read_count(s, kMaxStreak); }},
  });
}

bool is_off(const Setting& setting) {
  if (!setting.is(Node::Kind::scalar)) return setting.is(Node::Kind::null);
  const std::string word = lower_case(setting.text());
  return word == "off" || word == "false" || word == "no";
}

Hedge read_hedge(const Setting& setting) {
  if (!setting.is(Node::Kind::null) && is_off(setting)) return {.is_on = false};
  if (lower_case(setting.text()) == "auto") return {};
  if (setting.text().find_first_of("0123456789") == std::string::npos)
    setting.refuse(quote(setting.text()) + " is not auto, off or a duration such as 5ms");
  return {.after = setting.as(parse_duration, 1ms, 24h)};
}

uint64_t read_move_rate(const Setting& setting) {
  if (!setting.is(Node::Kind::null) && is_off(setting)) return 0;
  if (lower_case(setting.text()) == "unlimited") return Pool::kUnlimited;
  if (setting.text().find_first_of("123456789") == std::string::npos)
    setting.refuse(quote(setting.text()) + " is not unlimited, off or a size such as 32MiB");
  return setting.as(parse_size, uint64_t{1} << 10, uint64_t{1} << 40);
}

std::optional<NearCache> read_near_cache(const Setting& setting) {
  if (is_off(setting)) return std::nullopt;
  NearCache cache;
  setting.read({
      {"prefixes", [&](const Setting& s) { cache.prefixes = read_prefixes(s); }},
      {"ttl", [&](const Setting& s) { cache.ttl = s.as(parse_duration, 1ms, 1h); }},
      {"memory", [&](const Setting& s) { cache.memory = s.as(parse_size, kLeastNearMemory, uint64_t{256} << 30); }},
  });
  if (cache.prefixes.empty()) setting.refuse("list the 'prefixes' of the keys that it may hold; \"\" stands for all");
  return cache;
}

std::optional<Leases> read_leases(const Setting& setting) {
  if (is_off(setting)) return std::nullopt;
  Leases leases;
  setting.read({{"prefixes", [&](const Setting& s) { leases.prefixes = read_prefixes(s); }},
                {"wait", [&](const Setting& s) { leases.wait = read_span(s, 60s); }}});
  if (leases.prefixes.empty()) setting.refuse("list the 'prefixes' of the keys that get leases; \"\" stands for all");
  return leases;
}

// Two names that only look alike, as with an accent in another Unicode form, would hide proxies from each other.
std::string read_cache_name(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return "";
  std::string name = read_name(setting);
  if (!std::ranges::all_of(name, [](unsigned char each) { return each > ' ' && each <= '~'; }))
    setting.refuse("a cache's name holds only ASCII, and no space");
  return name;
}

}  // namespace

std::vector<Setting::Field> PoolReader::fields() {
  return {
      {"backends", [this](const Setting& s) { backends_ = s; }},
      {"cache_name",
       [this](const Setting& s) {
         pool.cache_name = read_cache_name(s);
         has_own_cache_name = true;
       }},
      {"ring", [this](const Setting& s) { read_ring(s, pool.ring); }},
      {"timeout", [this](const Setting& s) { pool.timeout = s.as(parse_duration, 1ms, 24h); }},
      {"health", [this](const Setting& s) { read_health(s, pool.health); }},
      {"on_failure", [this](const Setting& s) { pool.on_failure = s.choice<OnFailure>(kOnFailureNames); }},
      {"read_errors", [this](const Setting& s) { pool.read_errors = s.choice<ReadErrors>(kReadErrorsNames); }},
      {"allow_flush_all", [this](const Setting& s) { pool.allow_flush_all = s.as(parse_flag); }},
      {"replicas", [this](const Setting& s) { pool.ring.replicas = read_count(s, ring::kMostReplicas); }},
      {"warm_up", [this](const Setting& s) { pool.warm_up = read_span(s, 168h); }},
      {"move_rate", [this](const Setting& s) { pool.move_rate = read_move_rate(s); }},
      {"hedge_after", [this](const Setting& s) { pool.hedge = read_hedge(s); }},
      {"near_cache", [this](const Setting& s) { pool.near_cache = read_near_cache(s); }},
      {"mirror", [this](const Setting& s) { mirror = s; }},
      {"invalidate", [this](const Setting& s) { invalidate = s; }},
      {"leases", [this](const Setting& s) { pool.leases = read_leases(s); }},
      {"backend_tls", [this](const Setting& s) { pool.access.tls = read_backend_tls(s); }},
      {"backend_auth_file", [this](const Setting& s) { pool.access.auth_file = read_optional_path(s); }},
  };
}

void PoolReader::read_backends(const std::vector<Address>& own_addresses) {
  std::set<std::string> names;
  std::set<std::string> addresses;
  for (const Setting& item : backends_->items()) {
    if (pool.backends.size() == kMaxBackends) item.refuse(fmt::format("more than {} backends", kMaxBackends));
    const Backend& backend = pool.backends.emplace_back(read_backend(item, pool));
    const std::string address = backend.address.text();
    if (!addresses.insert(backend.address.canonical()).second) {
      item.refuse(fmt::format("duplicate backend {}; to give it more keys, set its weight", address));
    }
    if (!names.insert(backend.name).second) item.refuse("duplicate backend name " + quote(backend.name));
    for (const ring::Alias& alias : backend.aliases) {
      if (!names.insert(alias.name).second) item.refuse("duplicate backend name " + quote(alias.name));
    }
    if (std::ranges::any_of(own_addresses, [&](const Address& own) { return reaches(backend.address, own); })) {
      item.refuse(fmt::format("{} is the proxy's own address; give 'listen' or 'admin' another", address));
    }
  }
  if (pool.backends.empty()) backends_->refuse("list at least one memcached server");
  if (std::ranges::all_of(pool.backends, &Backend::is_drained))
    backends_->refuse("all are drained, so every request would fail");
  if (std::ranges::all_of(pool.backends, &Backend::is_spare))
    backends_->refuse("all are spares, so none would own a key");
  check_mcrouter_zones(pool, *backends_);
}

}  // namespace ketamux::conf
