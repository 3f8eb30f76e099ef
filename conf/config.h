// The configuration as plain, validated structs, with its defaults.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "conf/address.h"
#include "ring/layout.h"

namespace ketamux::conf {

struct Backend {
  Address address;
  std::string name;
  uint32_t weight = 1;
};

struct Health {
  std::chrono::milliseconds interval{1000};
  uint32_t failures = 3;
  uint32_t successes = 2;
};

enum class OnFailure { rehash, fail };
enum class ReadErrors { miss, error };

struct Pool {
  std::string name = "default";
  std::vector<Backend> backends;
  ring::Settings ring;
  std::chrono::milliseconds timeout{1000};
  Health health;
  OnFailure on_failure = OnFailure::rehash;
  ReadErrors read_errors = ReadErrors::miss;
  bool allow_flush_all = true;

  [[nodiscard]] std::vector<ring::Member> members() const {
    std::vector<ring::Member> all;
    all.reserve(backends.size());
    for (const Backend& backend : backends) all.push_back({backend.name, backend.weight});
    return all;
  }
  [[nodiscard]] ring::Layout layout() const { return {ring, members()}; }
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

struct Config {
  std::string source;  // the text of the file
  std::vector<Address> listen{{"127.0.0.1", kMemcachedPort}};
  Address admin{"127.0.0.1", kAdminPort};
  std::string admin_token_file;
  std::optional<unsigned> socket_mode;
  size_t threads = 1;
  Dns dns;
  Limits limits;
  Pool pool;
};

}  // namespace ketamux::conf
