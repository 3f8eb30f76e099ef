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
// A proxy notices a restart with its next probe, so one look is not enough.
constexpr auto kWholeFor = 2500ms;

Problems findings_in(const Json& page, const char* level) {
  Problems lines;
  for (const Json& each : page.at("findings")) {
    if (each["level"] != level) continue;
    lines.push_back(
        fmt::format("{}: {}. What to do: {}", shown(each["title"]), shown(each["detail"]), shown(each["advice"])));
  }
  return lines;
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
  Problems problems = findings_in(stats, "problem");
  Problems warnings = findings_in(stats, "warning");
  if (stats.value("fleet_has_lease", 0) == 1)
    std::ranges::move(findings_in(Json::parse(ask(port, {{"fleet"}})), "warning"), std::back_inserter(warnings));
  for (const auto& entry : stats["pools"].items()) {
    if (waits && entry.value()["has_all_copies"] == 0)
      problems.push_back(fmt::format("pool {}: some copies are lacking, and no copier is at work", shown(entry.key())));
  }
  if (as_json) {
    stats["problems"] = problems;
    stats["warnings"] = warnings;
    fmt::print("{}\n", stats.dump(2));
    return problems.empty();
  }
  fmt::print("ketamux {}, up {} s, {}\n", shown(stats["version"]), shown(stats["uptime_seconds"]),
             counted(stats["clients"], "client"));
  for (const auto& entry : stats["pools"].items()) print_pool(entry.key(), entry.value());
  fmt::print("\n{}", !problems.empty() ? "" : warnings.empty() ? "nothing is wrong\n" : "nothing is wrong, but:\n");
  for (const std::string& problem : problems) fmt::print("wrong: {}\n", problem);
  for (const std::string& warning : warnings) fmt::print("warning: {}\n", warning);
  return problems.empty();
}

}  // namespace ketamux::cli
