// Times the native ring beside libmemcached's ketama, from a key to its server, in one run.
#include <fmt/core.h>
#include <libmemcached/memcached.h>

#include <algorithm>
#include <chrono>

#include "ring/ring.h"

namespace {
using namespace ketamux;
constexpr int kRounds = 41;
volatile size_t last_owner;  // so that no lookup is optimised away

template <typename Lookup>
double nanoseconds_each(const std::vector<std::string>& keys, Lookup lookup) {
  const auto start = std::chrono::steady_clock::now();
  for (const std::string& key : keys) last_owner = lookup(key);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(keys.size());
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The weighted form is the one that hashes with MD5, as the original ketama does.
void compare(const std::vector<std::string>& keys, size_t backends, bool weighted) {
  std::vector<ring::Member> members;
  memcached_st* const client = memcached_create(nullptr);
  memcached_behavior_set(client, weighted ? MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED : MEMCACHED_BEHAVIOR_KETAMA, 1);
  for (size_t i = 0; i < backends; ++i) {
    members.push_back({fmt::format("cache-{}", i)});
    memcached_server_add(client, members.back().name.c_str(), 11211);
  }
  const ring::Ring ring({}, members);

  std::vector<double> own;
  std::vector<double> other;
  std::vector<double> gains;
  for (int round = 0; round < kRounds; ++round) {
    own.push_back(nanoseconds_each(keys, [&](const std::string& key) { return ring.owner(key); }));
    other.push_back(nanoseconds_each(
        keys, [&](const std::string& key) { return memcached_generate_hash(client, key.data(), key.size()); }));
    gains.push_back(other.back() / own.back());
  }
  memcached_free(client);
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} |\n", backends, weighted ? "weighted ketama" : "ketama",
             median(other), median(own), median(gains));
}
}  // namespace

int main() {
  std::vector<std::string> keys(100'000);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = fmt::format("bench:item:{:09}", i);
  fmt::print("| Backends | libmemcached's ring | Its lookup, ns | Native, ns | Gain |\n|---|---|---|---|---|\n");
  for (const size_t backends : {10, 100}) {
    for (const bool weighted : {false, true}) compare(keys, backends, weighted);
  }
}
