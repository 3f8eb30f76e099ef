// What consistent hashing promises, on seeded random pools.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "ring/ring.h"

namespace ketamux::ring {
namespace {

using Owners = std::vector<size_t>;
constexpr std::array kConsistent{Method::ketama, Method::rendezvous};
constexpr std::array kAll{Method::ketama, Method::rendezvous, Method::modula};

std::vector<Member> pool_of(size_t count, const std::string& stem = "cache-") {
  std::vector<Member> members;
  for (size_t i = 0; i < count; ++i) members.push_back({stem + std::to_string(i)});
  return members;
}

std::vector<Member> weighted_pool(std::mt19937& random) {
  std::vector<Member> members = pool_of(3 + random() % 10, std::to_string(random()));
  const uint32_t most = std::array{3U, 100U, kMaxWeight}[random() % 3];
  for (Member& member : members) member.weight = 1 + random() % most;
  return members;
}

Owners place(const Ring& ring, size_t keys) {
  Owners owners(keys);
  for (size_t i = 0; i < keys; ++i) owners[i] = ring.owner("user:" + std::to_string(i + 1));
  return owners;
}

std::vector<double> loads(const Owners& owners, size_t members) {
  std::vector<double> load(members);
  for (const size_t owner : owners) load[owner] += 1.0 / static_cast<double>(owners.size());
  return load;
}

// The part of the keys that moved, leaving out those that came from or went to `except`.
double moved(const Owners& before, const Owners& after, size_t except = kNobody) {
  double count = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    count += before[i] != after[i] && before[i] != except && after[i] != except ? 1 : 0;
  }
  return count / static_cast<double>(before.size());
}

LiveSet all_but(size_t members, size_t out) {
  LiveSet live(members, true);
  live[out] = false;
  return live;
}

TEST_CASE("balance: the fullest of 100 equal backends is within 6% of the mean") {
  for (const Method method : kAll) {
    for (const char* stem : {"cache-", "10.0.0.", ""}) {
      CHECK(std::ranges::max(loads(place(Ring({method}, pool_of(100, stem)), 1'000'000), 100)) < 0.0106);
    }
  }
}

TEST_CASE("balance: shares follow weights, and the reported shares are the real ones") {
  std::mt19937 random(2);
  for (int round = 0; round < 12; ++round) {
    const auto members = weighted_pool(random);
    const Ring ring({kAll[round % 3]}, members);
    const auto load = loads(place(ring, 200'000), members.size());
    const auto due = weight_shares(members, LiveSet(members.size(), true));
    const auto reported = ring.shares();
    for (size_t i = 0; i < members.size(); ++i) {
      const double noise = 4 * std::sqrt(due[i] / 200'000);
      CHECK(std::abs(load[i] - reported[i]) < noise);
      CHECK(std::abs(reported[i] - due[i]) < 0.05 * due[i]);
    }
  }
}

TEST_CASE("monotonicity: adding, removing, ejecting or reweighting moves no key between two others") {
  std::mt19937 random(3);
  for (int round = 0; round < 30; ++round) {
    const Settings settings{kConsistent[round % 2]};
    auto members = weighted_pool(random);
    const size_t last = members.size() - 1;
    const Ring ring(settings, members);
    const Owners before = place(ring, 10'000);
    const Owners ejected = place(ring.rebuilt_with(all_but(members.size(), last)), 10'000);
    CHECK(moved(before, ejected, last) == 0);
    members.back().weight = 1 + random() % kMaxWeight;
    CHECK(moved(before, place(Ring(settings, members), 10'000), last) == 0);
    members.pop_back();
    CHECK(place(Ring(settings, members), 10'000) == ejected);
  }
}

TEST_CASE("smoothness: the n-th backend moves about 1/n of the keys, where modula moves nearly all") {
  for (const Method method : kAll) {
    for (const size_t n : {4, 11, 50}) {
      const double part =
          moved(place(Ring({method}, pool_of(n - 1)), 100'000), place(Ring({method}, pool_of(n)), 100'000));
      const double fair = 1.0 / static_cast<double>(n);
      CHECK(part == doctest::Approx(method == Method::modula ? 1 - fair : fair).scale(0).epsilon(0.08));
    }
  }
}

TEST_CASE("smoothness: a lost backend's keys spread over all the survivors") {
  for (const Method method : kConsistent) {
    const Ring ring({method}, pool_of(20));
    const auto before = loads(place(ring, 400'000), 20);
    const auto after = loads(place(ring.rebuilt_with(all_but(20, 19)), 400'000), 20);
    for (size_t i = 0; i < 19; ++i)
      CHECK(after[i] - before[i] == doctest::Approx(before[19] / 19).scale(0).epsilon(0.25));
  }
}

TEST_CASE("spread and load: proxies that disagree on a few backends put a key on few, and overload none") {
  constexpr size_t kMembers = 50;
  constexpr size_t kKeys = 20'000;
  for (const Method method : kConsistent) {
    std::mt19937 random(4);
    const Ring ring({method}, pool_of(kMembers));
    std::vector<std::set<size_t>> homes(kKeys);
    for (int view = 0; view < 20; ++view) {
      LiveSet live(kMembers, true);
      for (int i = 0; i < 3; ++i) live[random() % kMembers] = false;
      const Owners owners = place(ring.rebuilt_with(live), kKeys);
      for (size_t key = 0; key < kKeys; ++key) homes[key].insert(owners[key]);
    }
    Owners copies;
    for (const auto& home : homes) copies.insert(copies.end(), home.begin(), home.end());
    const double spread = static_cast<double>(copies.size()) / kKeys;
    CHECK(std::ranges::max(homes, {}, &std::set<size_t>::size).size() <= 4);
    CHECK(spread < 1.9);
    CHECK(std::ranges::max(loads(copies, kMembers)) * spread < 2.2 / kMembers);
  }
}

TEST_CASE("the order of the list moves nothing") {
  std::mt19937 random(5);
  for (const Method method : kAll) {
    const auto members = weighted_pool(random);
    auto shuffled = members;
    std::shuffle(shuffled.begin(), shuffled.end(), random);
    const Owners before = place(Ring({method}, members), 20'000);
    const Owners after = place(Ring({method}, shuffled), 20'000);
    CHECK(std::ranges::equal(before, after, [&](size_t a, size_t b) { return members[a].name == shuffled[b].name; }));
  }
}

TEST_CASE("a ring with no live member has no owners and no shares") {
  for (const Method method : kAll) {
    const Ring ring = Ring({method}, pool_of(2)).rebuilt_with({false, false});
    CHECK(ring.owner("key") == kNobody);
    CHECK(ring.shares() == std::vector<double>{0, 0});
  }
}

TEST_CASE("a hash tag is the first bracketed text, unless that is empty") {
  const HashTag braces{'{', '}'};
  CHECK(braces.hashed_part("a{b}{c}") == "b");
  CHECK(braces.hashed_part("{{a}}") == "{a");
  for (const std::string_view whole : {"{}{a}", "a{b", "a}b{", "plain"}) CHECK(braces.hashed_part(whole) == whole);
  CHECK(HashTag{'$', '$'}.hashed_part("a$b$c") == "b");
}

}  // namespace
}  // namespace ketamux::ring
