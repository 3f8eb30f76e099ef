// The commands that show how keys are spread, and how a change would move them.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "conf/changes.h"
#include "conf/plural.h"
#include "proxy/app/cli/commands.h"
#include "ring/movement.h"

namespace ketamux::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kLongestBar = 40;
constexpr size_t kMostFlowsListed = 30;

void print(const Json& document) { fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace)); }

size_t widest_name(const conf::Pool& pool) {
  return std::ranges::max(pool.backends, {}, [](const conf::Backend& backend) { return backend.name.size(); })
      .name.size();
}

Json show_pool(const conf::Pool& pool, bool as_json) {
  const std::vector<double> shares = pool.ring_in_service().shares();
  const double largest = std::ranges::max(shares);
  const size_t width = widest_name(pool);
  Json backends;
  for (size_t i = 0; i < shares.size(); ++i) {
    const conf::Backend& backend = pool.backends[i];
    backends[backend.name] = {{"address", backend.address.text()}, {"weight", backend.weight}, {"share", shares[i]}};
    const std::string bar(std::lround(kLongestBar * shares[i] / largest), '#');
    if (!as_json) fmt::print("{:{}}  {:6.2f}%  {}\n", backend.name, width, 100 * shares[i], bar);
  }
  return {{"backends", backends}};
}

Json show_moves(const conf::Pool& before, const conf::Pool& after, bool as_json) {
  const auto drains = [](const conf::Pool& pool) {
    return std::ranges::any_of(pool.backends, &conf::Backend::is_drained);
  };
  const ring::Movement moved =
      drains(before) || drains(after)
          ? ring::movement(before.layout(), before.ring_in_service(), after.layout(), after.ring_in_service())
          : ring::movement(before.layout(), after.layout());
  const size_t width = widest_name(before);
  if (!as_json) {
    fmt::print("{:.2f}% of the keys move ({})\n", 100 * moved.share,
               moved.samples == 0 ? "exact" : fmt::format("sampled with {} keys", moved.samples));
  }
  Json moves = Json::array();
  for (const auto& [from, to, share] : moved.flows) {
    moves.push_back({{"from", before.backends[from].name}, {"to", after.backends[to].name}, {"share", share}});
    if (as_json || moves.size() > kMostFlowsListed) continue;
    fmt::print("{:7.2f}%  {:{}} -> {}\n", 100 * share, before.backends[from].name, width, after.backends[to].name);
  }
  if (!as_json && moves.size() > kMostFlowsListed)
    fmt::print("and {}; --json lists all\n", conf::plural(moves.size() - kMostFlowsListed, "smaller move"));
  return {{"moved", moved.share}, {"exact", moved.samples == 0}, {"samples", moved.samples}, {"moves", moves}};
}

Json show_rerouted(const conf::Config& before, const conf::Config& after, bool as_json) {
  const auto or_null = [](const std::string& pool) { return pool.empty() ? Json() : Json(pool); };
  Json rerouted = Json::array();
  for (const conf::Rerouting& each : conf::reroutings(before, after)) {
    rerouted.push_back({{"prefix", each.prefix}, {"from", or_null(each.from)}, {"to", or_null(each.to)}});
    if (!as_json) fmt::print("{}\n", each.text());
  }
  return rerouted;
}

}  // namespace

void show_ring(const conf::Config& config, bool as_json) {
  Json document;
  for (const conf::Pool& pool : config.pools) {
    if (!as_json && config.pools.size() > 1) fmt::print("pool {}\n", pool.name);
    document["pools"][pool.name] = show_pool(pool, as_json);
  }
  if (as_json) print(document);
}

void show_diff(const conf::Config& before, const conf::Config& after, bool as_json) {
  Json document{{"pools", Json::object()}, {"added_pools", Json::array()}, {"removed_pools", Json::array()}};
  const auto list_lacking = [&](const conf::Config& in, const conf::Config& other, const std::string& change) {
    for (const conf::Pool& pool : in.pools) {
      if (other.pool_named(pool.name) != conf::Config::kNoPool) continue;
      document[change + "_pools"].push_back(pool.name);
      if (!as_json) fmt::print("pool {} is {}\n", pool.name, change);
    }
  };
  for (const conf::Pool& pool : after.pools) {
    const size_t old = before.pool_named(pool.name);
    if (old == conf::Config::kNoPool) continue;
    if (!as_json && before.pools.size() + after.pools.size() > 2) fmt::print("pool {}: ", pool.name);
    document["pools"][pool.name] = show_moves(before.pools[old], pool, as_json);
  }
  list_lacking(after, before, "added");
  list_lacking(before, after, "removed");
  document["rerouted"] = show_rerouted(before, after, as_json);
  if (as_json) print(document);
}

}  // namespace ketamux::cli
