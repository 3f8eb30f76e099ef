// `ketamux status`: a running proxy on one screen.
#include <chrono>
#include <thread>

#include "proxy/app/cli/commands.h"
#include "proxy/app/cli/progress_bar.h"
#include "proxy/app/cli/terminal.h"

namespace ketamux::cli {
namespace {

using namespace std::chrono_literals;
using Problems = std::vector<std::string>;

// Of more, only those that are not simply up get a line.
constexpr size_t kMostLines = 16;
constexpr double kLateBacklogSeconds = 5;
// A proxy notices a restart with its next probe, so one look is not enough.
constexpr auto kWholeFor = 2500ms;

void find_problems(const std::string& name, const Json& pool, Problems& problems) {
  const auto add = [&](const std::string& text) { problems.push_back(fmt::format("pool {}: {}", shown(name), text)); };
  if (pool["has_lease"] == 0) add("it serves nothing until it has read the other proxies' notices");
  if (pool["contested_share"] > 0 && pool["is_settling"] == 0)
    add(fmt::format("{:.1f}% of the keys are contested", 100 * pool["contested_share"].get<double>()));
  for (const auto& entry : pool["backends"].items()) {
    const Json& backend = entry.value();
    const bool is_silent = backend["answers"] == 0 && backend["safe_to_stop"] == 0 && !backend["last_error"].is_null();
    if (backend["state"] == "down" || is_silent)
      add(fmt::format("backend {} {}: {}", shown(entry.key()),
                      backend["state"] == "down" ? "is down" : "does not answer", shown(backend["last_error"])));
  }
  if (pool.value("backlog_age_seconds", 0.0) >= kLateBacklogSeconds)
    add(fmt::format("it lacks writes of this region, so its clients may read old values: {}",
                    pool["backlog_trouble"].is_null() ? "it is slow" : shown(pool["backlog_trouble"])));
  for (const auto& entry : pool["move_left_behind"].items())
    add(fmt::format("backend {} keeps idle items, which miss once the warm-up is over: {}", shown(entry.key()),
                    shown(entry.value())));
}

Problems problems_in(const Json& stats) {
  Problems problems;
  if (!stats["reload_error"].is_null())
    problems.push_back("the last reload was refused: " + shown(stats["reload_error"]));
  if (stats.value("failing_discoveries", 0) != 0)
    problems.emplace_back("discovery fails, so the backends may be out of date");
  if (stats.value("certificate_seconds_left", 1.0) <= 0) problems.emplace_back("a certificate has expired");
  if (stats.value("fleet_has_lease", 1) == 0 || stats.value("fleet_is_refused", 0) == 1)
    problems.emplace_back("it has trouble with its fleet's store; /fleet says which");
  for (const auto& entry : stats["pools"].items()) find_problems(entry.key(), entry.value(), problems);
  return problems;
}

void print_backend(const Json& backend, const std::string& state) {
  const bool is_leaving = state == "drained" || state == "removed";
  const std::string remark = backend["safe_to_stop"] == 1 ? "  safe to stop"
                             : is_leaving                 ? "  keep running: " + shown(backend["why_needed"])
                                                          : "";
  const Json& server = backend["server"];
  fmt::print("  {:10}  {:5.1f}%  {:>10} {:5}  {}{}{}\n", state, 100 * backend["share"].get<double>(),
             server.is_null() ? "-" : shown(server["curr_items"]),
             !server.is_null() && server["curr_items"] == 1 ? "item" : "items", shown(backend["name"]),
             backend["name"] == backend["address"] ? "" : "  " + shown(backend["address"]), remark);
}

void print_pool(const std::string& name, const Json& pool) {
  const Json& backends = pool["backends"];
  const auto up = std::ranges::count_if(backends, [](const Json& each) { return each["state"] == "up"; });
  fmt::print("\npool {}: {} of {} up", shown(name), up, conf::plural(backends.size(), "backend"));
  if (pool["replicas"] > 1)
    fmt::print(", {} replicas, {}", shown(pool["replicas"]),
               pool["has_all_copies"] == 1 ? "all copies in place" : "some copies lacking");
  fmt::print("\n");
  for (const Json& backend : backends) {
    if (backends.size() <= kMostLines || backend["state"] != "up") print_backend(backend, backend["state"]);
  }
  for (const Json& backend : pool["leaving"]) print_backend(backend, "removed");
  if (pool.contains("backlog_keys"))
    fmt::print("  backlog: {}, the oldest {:.1f} s{}\n", counted(pool["backlog_keys"], "key"),
               pool["backlog_age_seconds"].get<double>(), pool["backlog_needs_flush"] == 1 ? ", and a flush" : "");
  if (pool["is_moving"] == 1) fmt::print("  moving: {}\n", progress_of(pool));
  if (pool["warm_up_seconds_left"] > 0)
    fmt::print("  warm-up: at least {} s to go\n", shown(pool["warm_up_seconds_left"]));
  const Json& proxies = pool["proxies"];
  if (!proxies.empty())
    fmt::print("  other proxies: {}, of which {} {}\n", shown(pool["other_proxies"]),
               shown(pool["disagreeing_proxies"]), pool["disagreeing_proxies"] == 1 ? "disagrees" : "disagree");
  for (const Json& proxy : proxies) {
    if (proxies.size() > kMostLines && proxy["agrees"] == true && proxy["state"] == "serving") continue;
    fmt::print("    {:8}  {}{}\n", shown(proxy["state"]), shown(proxy["name"]),
               proxy["difference"].is_null() ? "" : ": " + shown(proxy["difference"]));
  }
}

// Or until some will not come.
void wait_for_all_copies(const AdminPort& port) {
  using Clock = std::chrono::steady_clock;
  const auto is_out = [](const Json& backend) {
    return backend["state"] != "drained" && (backend["state"] != "up" || backend["answers"] == 0);
  };
  ProgressBar bar;
  for (Clock::time_point since = Clock::now(); Clock::now() < since + kWholeFor; std::this_thread::sleep_for(200ms)) {
    const Json pools = Json::parse(ask(port, {{"stats"}})).at("pools");
    for (const Json& pool : pools) {
      const auto out = std::ranges::find_if(pool["backends"], is_out);
      const bool is_changing = pool["is_moving"] == 1 || pool["is_settling"] == 1 || pool["warm_up_seconds_left"] > 0;
      if (pool["has_all_copies"] == 1 || (out == pool["backends"].end() && !is_changing)) continue;
      bar.show(out != pool["backends"].end() ? "waiting for backend " + shown((*out)["name"])
               : pool["is_moving"] == 1      ? progress_of(pool)
                                             : "waiting for the warm-up to end");
      since = Clock::now();
    }
  }
}

}  // namespace

bool status(const AdminPort& port, bool waits, bool as_json) {
  if (waits) wait_for_all_copies(port);
  Json stats = Json::parse(ask(port, {{"stats"}}));
  Problems problems = problems_in(stats);
  for (const auto& entry : stats["pools"].items()) {
    if (waits && entry.value()["has_all_copies"] == 0)
      problems.push_back(fmt::format("pool {}: some copies are lacking, and no copier is at work", shown(entry.key())));
  }
  if (as_json) {
    stats["problems"] = problems;
    fmt::print("{}\n", stats.dump(2));
    return problems.empty();
  }
  fmt::print("ketamux {}, up {} s, {}\n", shown(stats["version"]), shown(stats["uptime_seconds"]),
             counted(stats["clients"], "client"));
  for (const auto& entry : stats["pools"].items()) print_pool(entry.key(), entry.value());
  fmt::print("\n{}", problems.empty() ? "nothing is wrong\n" : "");
  for (const std::string& problem : problems) fmt::print("wrong: {}\n", problem);
  return problems.empty();
}

}  // namespace ketamux::cli
