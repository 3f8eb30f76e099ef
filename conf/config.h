// The configuration as plain, validated structs, with its defaults.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "conf/address.h"
#include "conf/polling.h"
#include "conf/tenant.h"
#include "ring/layout.h"

namespace ketamux::security {
class TlsContext;
class Users;
struct Login;
}  // namespace ketamux::security

namespace ketamux::conf {

constexpr std::string_view kDefaultPool = "default";
constexpr size_t kMaxBackends = 4096;
constexpr size_t kMaxPrefixBytes = 250;
constexpr uint64_t kMaxStreak = 1'000'000;  // of probes that fail or succeed
constexpr uint64_t kMaxClients = 10'000'000;

using TlsContextPtr = std::shared_ptr<const security::TlsContext>;

// Each file is empty if there is none.
struct Tls {
  std::string ca;
  std::string cert;
  std::string key;
  std::string server_name;  // empty for each server's own
};

// How the proxy connects to a pool's backends, or to its fleet's store. Here and below, credentials.h fills in the
// pointers.
struct Access {
  std::optional<Tls> tls;
  std::string auth_file;
  TlsContextPtr context;
  std::shared_ptr<const security::Login> login;
  std::map<std::string, std::string> server_names;  // of the backends that have their own, by address
  bool forwards = false;                            // the pool is a far one: see Pool::invalidate

  // What the certificate of a server that goes by this name must be for.
  [[nodiscard]] std::string certified_name(const std::string& host) const {
    return tls && !tls->server_name.empty() ? tls->server_name : host;
  }
};

// What a listener asks of a new client.
struct Admission {
  bool needs_tls = false;
  bool needs_login = false;
  bool knows_users = false;  // by a login or a certificate
  TlsContextPtr context;
  std::shared_ptr<const security::Users> users;
};

// An entry of `backends` that stands for many. Until they are known, its *placeholder* is among the backends:
// one whose address leads nowhere.
struct Discovery {
  enum class Kind : uint8_t { dns, srv, elasticache };

  Kind kind;
  Address address;
  std::string name;  // such as "dns cache:11211"
};

struct Backend {
  Address address;
  std::string name;
  uint32_t weight = 1;
  std::string label;  // what the ring hashes, if not the name
  std::string zone;
  bool is_drained = false;
  std::string origin;     // the name of the Discovery that it comes from, if any
  std::string host_name;  // by which it was discovered, if its address is a number
  bool is_spare = false;
  std::vector<ring::Alias> aliases;

  [[nodiscard]] ring::Member as_member() const { return {name, weight, label, zone, is_spare, aliases}; }
  bool operator==(const Backend&) const = default;
};

struct Health {
  std::chrono::milliseconds interval{1000};
  uint32_t failures = 3;
  uint32_t successes = 2;
};

// When a read that is slow at one replica is sent to the next too.
struct Hedge {
  bool is_on = true;
  std::optional<std::chrono::milliseconds> after;  // none: by how long the pool's replies take
};

inline bool has_prefix(std::string_view key, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [key](const std::string& prefix) { return key.starts_with(prefix); });
}

struct Leases {
  std::vector<std::string> prefixes;
  std::chrono::milliseconds wait{1000};
};

struct NearCache {
  std::vector<std::string> prefixes;
  std::chrono::milliseconds ttl{100};
  size_t memory = size_t{32} << 20;

  [[nodiscard]] bool covers(std::string_view key) const { return has_prefix(key, prefixes); }
  bool operator==(const NearCache&) const = default;
};

struct Mirror {
  std::string pool;
  double share = 1;  // of the keys
};

enum class OnFailure { rehash, fail };
constexpr std::array<std::string_view, 2> kOnFailureNames{"rehash", "fail"};
enum class ReadErrors { miss, error };
constexpr std::array<std::string_view, 2> kReadErrorsNames{"miss", "error"};

struct Pool {
  static constexpr uint64_t kUnlimited = UINT64_MAX;

  std::string name{kDefaultPool};
  std::string cache_name;          // empty unless it is written
  std::string name_in_its_region;  // of a remote pool
  std::vector<Address> listen;     // its own, where routes do not apply
  std::vector<Backend> backends;
  ring::Settings ring;
  std::chrono::milliseconds timeout{1000};
  Health health;
  OnFailure on_failure = OnFailure::rehash;
  ReadErrors read_errors = ReadErrors::miss;
  bool allow_flush_all = true;
  std::chrono::milliseconds warm_up{std::chrono::minutes(5)};
  uint64_t move_rate = uint64_t{32} << 20;  // bytes a second from each server; 0 for off
  Hedge hedge;
  std::optional<NearCache> near_cache;
  std::optional<Mirror> mirror;
  std::optional<Leases> leases;
  // The pools in which each write deletes its key. These, and those of a route's `also`, are *far pools*.
  std::vector<std::string> invalidate;
  Access access;
  std::vector<Discovery> discoveries;
  // Config::assign_roles() sets these.
  bool has_stripping_route = false;
  bool is_remote = false;  // it is far, and clients reach it at most by a stripping route

  // For a backend with no name of its own. `written` is the text of `address`.
  void name_by_address(Backend& backend, const std::string& written, const Address& address) const;
  // The name under which proxies find each other's notices.
  [[nodiscard]] const std::string& cache() const {
    return !cache_name.empty() ? cache_name : !name_in_its_region.empty() ? name_in_its_region : name;
  }
  [[nodiscard]] bool has_ring_and_backends_of(const Pool& other) const;
  // See "Pools and routes" in docs/configuration.md.
  [[nodiscard]] bool is_same_cache_as(const Pool& other) const;
  [[nodiscard]] bool has_copier() const { return move_rate != 0 && warm_up.count() != 0 && !is_remote; }
  // If not, it gets only the keys that start with its routes' prefixes.
  [[nodiscard]] bool takes_any_key() const { return !listen.empty() || has_stripping_route || access.forwards; }
  [[nodiscard]] std::vector<ring::Member> members() const;
  [[nodiscard]] ring::Layout layout() const { return {ring, members()}; }
  // Without the backends that the file drains, and with the spares only if there are such.
  [[nodiscard]] ring::LiveSet in_service() const;
  [[nodiscard]] ring::Ring ring_in_service() const;
  [[nodiscard]] std::vector<Backend> discovered_by(const std::string& origin) const;
};

struct Route {
  std::string prefix;
  size_t pool;
  size_t strip = 0;               // so many bytes of the prefix are not part of the stored key
  std::vector<std::string> also;  // the pools that get its writes too
};

struct Limits {
  size_t memory = size_t{256} << 20;
  size_t value_size = size_t{16} << 20;
  size_t clients = 10'000;
  size_t journal = size_t{16} << 20;

  // A message is held whole, so these also depend on the memory.
  [[nodiscard]] size_t largest_value() const { return std::min(value_size, memory / 2); }
  [[nodiscard]] size_t longest_retrieval() const { return std::min(size_t{32} << 20, memory / 4); }
};

struct Dns {
  std::vector<Address> servers;  // none: those of /etc/resolv.conf
  std::chrono::milliseconds refresh{5000};
};

// What is not written comes from the pod: see credentials.h.
struct Kubernetes {
  std::optional<Address> server;
  std::string space;  // the namespace
  std::string token_file;
};

struct Fleet {
  std::vector<Address> etcd;
  std::optional<Kubernetes> kubernetes;
  std::string name = "ketamux";
  std::string member;  // empty for the host's name and the admin port
  std::chrono::milliseconds lease{5000};
  Access access;
};

// How keys are grouped in the figures.
struct Prefixes {
  std::string separator = ":";
  size_t limit = 200;

  bool operator==(const Prefixes&) const = default;
};

struct Log {
  enum class Level : uint8_t { debug, info, warning, error };
  static constexpr std::array<std::string_view, 4> kLevelNames{"debug", "info", "warning", "error"};

  Level level = Level::info;
  bool is_json = false;
};

struct Config {
  static constexpr size_t kNoPool = SIZE_MAX;

  std::string source;  // the text of the file
  std::vector<Address> listen;
  Address admin{"127.0.0.1", kAdminPort};
  std::string admin_token_file;
  std::optional<unsigned> socket_mode;
  std::map<std::string, unsigned> socket_modes;  // by the path of each listener that has its own
  size_t threads = 1;
  Polling polling = Polling::paced;
  std::string zone;       // in lower case; empty for none
  std::string state_dir;  // empty for none
  std::optional<Fleet> fleet;
  Dns dns;
  Limits limits;
  std::vector<Pool> pools;
  std::vector<Pool> absent_pools;  // of the file, but not in the layout in effect; their listeners lead nowhere
  std::vector<Route> routes;       // the longest prefix first; the default pool has the empty one
  ReadErrors unrouted_reads = ReadErrors::miss;
  std::map<std::string, Admission> admissions;  // by the address of each listener that asks for something
  std::optional<Tls> tls;
  std::string users_file;
  std::optional<Tenants> tenants;  // `access`
  bool admin_tls = false;
  TlsContextPtr admin_context;
  bool watch_config = false;
  std::chrono::milliseconds shutdown_delay{};
  Log log;
  std::chrono::milliseconds slow_request{100};
  Prefixes prefixes;

  // Of a key that comes in by `listen`. Null if there is none.
  [[nodiscard]] const Route* route_of(std::string_view key) const {
    for (const Route& each : routes) {
      if (key.starts_with(each.prefix)) return &each;
    }
    return nullptr;
  }
  // For tools: the pool, and the key as it is stored. With one pool, there is no doubt which is meant.
  [[nodiscard]] std::pair<size_t, std::string_view> resolve(std::string_view key) const;
  // What a client of `listen` puts before a stored key to reach it. Nothing if it cannot.
  [[nodiscard]] std::optional<std::string_view> prefix_for(size_t pool, std::string_view stored) const;
  // The far pools that get this pool's writes, or some of them.
  [[nodiscard]] std::set<std::string> far_pools_of(size_t pool) const;
  // Once the pools and routes are complete.
  void assign_roles();
  [[nodiscard]] size_t pool_named(std::string_view name) const;
  // Those of `listen` and of every pool.
  [[nodiscard]] std::vector<Address> listeners() const;
  [[nodiscard]] size_t backend_count() const;
  [[nodiscard]] bool has_discoveries() const;
  [[nodiscard]] bool has_clients(size_t pool) const;
  [[nodiscard]] bool is_mirror(size_t pool) const;
  // Whether the proxy is of no use while this pool cannot serve.
  [[nodiscard]] bool is_vital(size_t pool) const {
    return !pools[pool].is_remote && (has_clients(pool) || !is_mirror(pool));
  }
  [[nodiscard]] bool is_in_own_zone(const Backend& backend) const;
  // Those that a client can connect to: the listeners, and the admin port.
  [[nodiscard]] bool is_own_address(const Address& address) const;
  // A config's *layout* is what decides where keys go: the routes, and each pool's name, cache_name, backends, ring,
  // on_failure and warm_up. This gives the layout of `other` with all else from here.
  [[nodiscard]] Config with_layout_of(const Config& other) const;
};

}  // namespace ketamux::conf
