// `ketamux drain` and `undrain`.
#include <chrono>
#include <set>
#include <thread>

#include "conf/values.h"
#include "proxy/app/cli/commands.h"
#include "proxy/app/cli/progress_bar.h"
#include "proxy/app/cli/terminal.h"

namespace ketamux::cli {
namespace {

// The names of its pools, and its own in each.
using Places = std::vector<std::pair<std::string, std::string>>;

Json pools_at(const AdminPort& port) { return Json::parse(ask(port, {{"stats"}})).at("pools"); }

Places find_backend(const Json& pools, const Drain& drain) {
  if (!drain.pool.empty() && !pools.contains(drain.pool))
    throw std::runtime_error("no pool is named " + conf::quote(drain.pool));
  Places places;
  std::vector<std::string_view> names;
  std::set<std::string> addresses;
  for (const auto& pool : pools.items()) {
    if (!drain.pool.empty() && pool.key() != drain.pool) continue;
    for (const Json& backend : pool.value()["backends"]) {
      names.push_back(backend["name"].get_ref<const std::string&>());
      if (backend["name"] != drain.backend && backend["address"] != drain.backend) continue;
      places.emplace_back(pool.key(), backend["name"]);
      addresses.insert(backend["address"]);
    }
  }
  if (places.empty())
    throw std::runtime_error(
        fmt::format("no backend is named {}; {}", conf::quote(drain.backend), conf::suggest(drain.backend, names)));
  if (addresses.size() > 1)
    throw std::runtime_error(
        fmt::format("{} is another server in each of several pools; give --pool", conf::quote(drain.backend)));
  return places;
}

std::string progress_line(const Json& pool, const Json& backend) {
  constexpr size_t kWidth = 20;
  if (pool["is_moving"] == 0) {
    const Json& left = pool["warm_up_seconds_left"];
    return shown(backend["why_needed"]) + (left > 0 ? fmt::format(", in {} s", shown(left)) : "");
  }
  const double checked = pool["move_items_checked"];
  const double part = checked == 0 ? 0 : checked / (checked + pool["move_items_left"].get<double>());
  return fmt::format("[{:{}}] {:3.0f}%  {}", std::string(static_cast<size_t>(part * kWidth), '#'), kWidth, 100 * part,
                     progress_of(pool));
}

// Gives the backend as /stats last showed it.
Json wait_until_safe(const AdminPort& port, const std::string& pool_name, const std::string& name, ProgressBar& bar) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    Json pools = pools_at(port);
    Json& pool = pools[pool_name];
    Json backend = pool["backends"][name];
    if (backend.is_null() || backend["state"] != "drained")
      throw std::runtime_error(
          fmt::format("{} has been {} meanwhile", shown(name), backend.is_null() ? "removed" : "undrained"));
    for (const auto& entry : pool["move_left_behind"].items())
      bar.warn(fmt::format("backend {} keeps idle items, which miss once the warm-up is over: {}", shown(entry.key()),
                           shown(entry.value())));
    const auto is_changing = [](const Json& each) {
      return each["warm_up_seconds_left"] > 0 || each["is_settling"] == 1;
    };
    if (backend["safe_to_stop"] == 1 || std::ranges::none_of(pools, is_changing)) return backend;
    bar.show(progress_line(pool, backend));
  }
}

}  // namespace

bool drain(const AdminPort& port, const Drain& drain, bool as_json) {
  const Places places = find_backend(pools_at(port), drain);
  const std::string verb = drain.undoes ? "undrain" : "drain";
  for (const auto& [pool, name] : places) ask(port, {{"pools", pool, "backends", name, verb}, {}, true});
  const auto& [pool, name] = places.front();
  Json backend;
  if (ProgressBar bar; drain.waits) backend = wait_until_safe(port, pool, name, bar);
  if (!drain.waits) backend = pools_at(port).at(pool).at("backends").at(name);
  const bool is_safe = backend["safe_to_stop"] == 1;
  if (as_json) {
    fmt::print("{}\n", Json{{"backend", name},
                            {"state", backend["state"]},
                            {"safe_to_stop", is_safe},
                            {"why_needed", backend["why_needed"]}}
                           .dump());
  } else if (drain.undoes || is_safe) {
    fmt::print("{} is {}\n", shown(name), drain.undoes ? "undrained" : "drained, and safe to stop");
  } else {
    fmt::print("{} is drained, but keep it running: {}\n", shown(name), shown(backend["why_needed"]));
  }
  return is_safe || !drain.waits;
}

}  // namespace ketamux::cli
