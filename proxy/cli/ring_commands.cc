// The commands that show how keys are spread, and how a change would move them.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "proxy/cli/commands.h"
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

}  // namespace

void show_ring(const conf::Config& config, bool as_json) {
  const conf::Pool& pool = config.pool;
  const std::vector<double> shares = pool.layout().ring.shares();
  const double largest = std::ranges::max(shares);
  const size_t width = widest_name(pool);
  Json document;
  for (size_t i = 0; i < shares.size(); ++i) {
    const conf::Backend& backend = pool.backends[i];
    document["pools"][pool.name]["backends"][backend.name] = {
        {"address", backend.address.text()}, {"weight", backend.weight}, {"share", shares[i]}};
    const std::string bar(std::lround(kLongestBar * shares[i] / largest), '#');
    if (!as_json) fmt::print("{:{}}  {:6.2f}%  {}\n", backend.name, width, 100 * shares[i], bar);
  }
  if (as_json) print(document);
}

void show_diff(const conf::Config& before, const conf::Config& after, bool as_json) {
  const ring::Movement moved = ring::movement(before.pool.layout(), after.pool.layout());
  const auto from = [&](const ring::Movement::Flow& flow) { return before.pool.backends[flow.from].name; };
  const auto to = [&](const ring::Movement::Flow& flow) { return after.pool.backends[flow.to].name; };
  if (as_json) {
    Json moves = Json::array();
    for (const auto& flow : moved.flows)
      moves.push_back({{"from", from(flow)}, {"to", to(flow)}, {"share", flow.share}});
    Json document;
    document["pools"][after.pool.name] = {
        {"moved", moved.share}, {"exact", moved.samples == 0}, {"samples", moved.samples}, {"moves", moves}};
    return print(document);
  }
  fmt::print("{:.2f}% of the keys move ({})\n", 100 * moved.share,
             moved.samples == 0 ? "exact" : fmt::format("sampled with {} keys", moved.samples));
  for (size_t i = 0; i < std::min(moved.flows.size(), kMostFlowsListed); ++i) {
    fmt::print("{:7.2f}%  {:{}} -> {}\n", 100 * moved.flows[i].share, from(moved.flows[i]), widest_name(before.pool),
               to(moved.flows[i]));
  }
  if (moved.flows.size() > kMostFlowsListed)
    fmt::print("and {} smaller moves; --json lists all\n", moved.flows.size() - kMostFlowsListed);
}

}  // namespace ketamux::cli
