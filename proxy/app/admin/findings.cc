#include "proxy/app/admin/findings.h"

#include <fmt/format.h>

#include "proxy/app/admin/watch.h"

namespace ketamux::admin {
namespace {

constexpr double kLateBacklogSeconds = 5;
constexpr double kRecentRestartSeconds = 300;
constexpr double kCertificateWarningSeconds = 14 * 86400;
constexpr const char* kProblem = "problem";
constexpr const char* kWarning = "warning";

using Names = std::vector<std::string>;

struct Finding {
  const char* level;
  std::string title;
  std::string detail;
  std::string advice;
  Json backends = Json::array();
};
using Findings = std::vector<Finding>;

Json gravest_first(Findings findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& each) { return std::string_view(each.level) != kProblem; });
  Json list = Json::array();
  for (const auto& [level, title, detail, advice, backends] : findings)
    list.push_back(
        {{"level", level}, {"title", title}, {"detail", detail}, {"advice", advice}, {"backends", backends}});
  return list;
}

std::string text_in(const Json& value, const char* if_null = "") {
  return value.is_null() ? if_null : value.get<std::string>();
}

std::string few(const Names& all) {
  constexpr size_t kMostNamed = 3;
  std::set<std::string> seen{""};
  Names named;
  for (const std::string& each : all) {
    if (seen.insert(each).second && named.size() < kMostNamed) named.push_back(each);
  }
  const size_t more = seen.size() - 1 - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "), more == 0 ? "" : fmt::format(" and {} more", more));
}

std::string amount(const Json& number, std::string_view noun) {
  return fmt::format("{} {}{}", number.dump(), noun, number == 1 ? "" : "s");
}

std::string time_span(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", std::max(0.0, seconds));
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 2 * 86400 ? fmt::format("{:.0f} h", seconds / 3600) : fmt::format("{:.0f} days", seconds / 86400);
}

// Backends, proxies or members, which share one finding.
struct Group {
  struct One {
    std::string label;
    const Json* fields;
    std::string pool;
  };

  Group() = default;
  explicit Group(const Json& list) {
    for (const Json& each : list) all.push_back({each.at("name"), &each});
  }

  explicit operator bool() const { return !all.empty(); }

  [[nodiscard]] Group where(const std::function<bool(const Json&)>& test) const {
    Group found;
    std::ranges::copy_if(all, std::back_inserter(found.all), [&](const One& each) { return test(*each.fields); });
    return found;
  }
  [[nodiscard]] Group where(const char* field, const Json& value) const {
    return where([&](const Json& each) { return each.at(field) == value; });
  }
  [[nodiscard]] std::string few_of(const std::function<std::string(const Json&)>& describe) const {
    Names texts;
    for (const One& each : all) texts.push_back(describe(*each.fields));
    return few(texts);
  }
  [[nodiscard]] std::string names() const {
    Names labels;
    for (const One& each : all) labels.push_back(each.label);
    return few(labels);
  }
  // Their names, and the words for one or for many.
  [[nodiscard]] std::string subject(std::string_view one, std::string_view many) const {
    return fmt::format("{} {}", names(), all.size() == 1 ? one : many);
  }
  [[nodiscard]] std::string are(std::string_view how) const { return fmt::format("{} {}", subject("is", "are"), how); }
  [[nodiscard]] Json as_backends() const {
    Json list = Json::array();
    for (const One& each : all) list.push_back({{"pool", each.pool}, {"name", each.fields->at("name")}});
    return list;
  }

  std::vector<One> all;
};

// `list` is "backends" or "leaving".
Group backends_in(const Json& pools, const char* list) {
  Group group;
  for (const auto& pool : pools.items()) {
    for (const Json& backend : pool.value().at(list))
      group.all.push_back(
          {(pools.size() > 1 ? pool.key() + " / " : "") + text_in(backend.at("name")), &backend, pool.key()});
  }
  return group;
}

std::string why_out(const Json& backend) {
  return backend.at("answers") == 1 ? "it answers here, but another proxy or an earlier process has found it down"
                                    : text_in(backend.at("last_error"));
}

void check_reach(const Json& pools, Findings& findings) {
  const Group backends = backends_in(pools, "backends");
  const auto is_silent = [](const Json& each) {
    return each.at("answers") == 0 && each.at("safe_to_stop") == 0 && !each.at("last_error").is_null();
  };
  const auto add_leavers = [&](const char* level, const Group& found) {
    if (!found) return;
    findings.push_back({level, found.are("silent before the warm-up's end"), "Keys that were not yet copied will miss",
                        "Next time, stop a server only once it is safe to stop", found.as_backends()});
  };
  if (const Group found = backends.where("state", "down")) {
    findings.push_back({kProblem, found.are("down"), found.few_of(why_out),
                        "Start memcached there, or mend the network to it: it returns by itself. If it is gone for "
                        "good, take it out of the file",
                        found.as_backends()});
  }
  if (const Group found = backends.where("state", "up").where(is_silent)) {
    findings.push_back({kProblem, found.are("in service, but silent here"), found.few_of(why_out),
                        "Check memcached there, and the network from this proxy to it", found.as_backends()});
  }
  add_leavers(kProblem, backends.where("state", "drained").where(is_silent));
  add_leavers(kWarning, backends_in(pools, "leaving").where(is_silent));
  if (const Group found = backends.where("state", "recovering")) {
    findings.push_back({found.where(is_silent) ? kProblem : kWarning, found.are("recovering"),
                        "A backend first drops the keys whose writes it has missed", "Wait: it returns by itself",
                        found.as_backends()});
  }
}

void check_servers(const Json& stats, Findings& findings) {
  const Group backends = backends_in(stats.at("pools"), "backends");
  const auto age_of_restart = [&](const Json& each) {
    const Json& time = each.at("last_restart_time");
    return time.is_null() ? kRecentRestartSeconds : stats.at("time").get<double>() - time.get<double>();
  };
  if (const Group found =
          backends.where([&](const Json& each) { return age_of_restart(each) < kRecentRestartSeconds; })) {
    findings.push_back({kWarning, found.subject("has restarted", "have restarted"), found.few_of([&](const Json& each) {
                          return time_span(age_of_restart(each));
                        }) + " ago. Keys with no other copy miss until they are stored again",
                        "If nobody restarted it, read its host's log for a crash or a lack of memory",
                        found.as_backends()});
  }
  const auto is_crowded = [](const Json& each) {
    const Json& server = each.at("server");
    return !server.is_null() && server.at("max_connections") > 0 &&
           server.at("curr_connections") > 0.9 * server.at("max_connections").get<double>();
  };
  if (const Group found = backends.where("answers", 1).where(is_crowded)) {
    findings.push_back({kWarning, found.are("short of connections"), "Over 90% are in use", "Raise memcached's -c",
                        found.as_backends()});
  }
  std::map<std::pair<std::string, std::string>, Group> fallbacks;
  for (const Group::One& backend : backends.all) {
    for (const Json& fallback : backend.fields->at("fallbacks"))
      fallbacks[{text_in(fallback.at("cause")), text_in(fallback.at("remedy"))}].all.push_back(backend);
  }
  for (const auto& [fallback, found] : fallbacks)
    findings.push_back({kWarning, "Fallback for " + found.names(), fallback.first, fallback.second});
}

void check_service(const std::string& name, const Json& pool, Findings& findings) {
  if (!Group(pool.at("backends")).where("state", "up")) {
    findings.push_back({kProblem, fmt::format("Pool {} has no backend up", name),
                        pool.contains("backlog_keys") ? "This region's writes for it wait in a backlog"
                                                      : "Its reads miss, and its writes fail",
                        "Bring one back. If they run, check the network from this proxy to them"});
  } else if (pool.at("has_lease") == 0) {
    findings.push_back({kProblem, fmt::format("Pool {} has no lease", name),
                        "It serves nothing until it has read the other proxies' notices on its backends",
                        "If this lasts, check the network from this proxy to the backends"});
  }
}

bool has_other_file(const Json& proxy) { return text_in(proxy.at("difference")).starts_with("its file"); }

void check_agreement(const std::string& name, const Json& pool, Findings& findings) {
  if (pool.at("is_settling") == 1) return;
  const Group proxies(pool.at("proxies"));
  const auto difference = [](const Json& proxy) {
    return proxy.at("difference").is_null() ? "" : text_in(proxy.at("name")) + ": " + text_in(proxy.at("difference"));
  };
  if (const double share = pool.at("contested_share"); share > 0) {
    const std::string keys = fmt::format("{:.1f}% of the keys in pool {}", 100 * share, name);
    if (const Group found = proxies.where("agrees", false)) {
      const std::string causes = found.few_of(difference);
      findings.push_back({kProblem, "Proxies disagree on " + keys,
                          causes + (causes.empty() ? "" : ". ") + "These keys miss",
                          "Give all the same file. If one serves another cache, give it its own cache_name"});
    } else {
      findings.push_back({kProblem, keys + " are contested", "They miss while a backend has no floor for them",
                          "Wait. If this lasts, look for a backend that is slow or does not answer"});
    }
  } else if (const Group found = proxies.where(has_other_file)) {
    findings.push_back({kWarning, fmt::format("Proxies have different files for pool {}", name),
                        found.few_of(difference), "Finish the roll-out: give all the same file, and reload them"});
  }
}

void check_move(const std::string& name, const Json& pool, Findings& findings) {
  if (!pool.at("move_waits_for").is_null() && pool.at("is_settling") == 0) {
    findings.push_back({kWarning, fmt::format("The move of items in pool {} waits", name), pool.at("move_waits_for"),
                        fmt::format("{}. Stop no backend meanwhile", Group(pool.at("proxies")).where(has_other_file)
                                                                         ? "Give all proxies the same file"
                                                                         : "It goes on once that is over")});
  }
  for (const auto& entry : pool.at("move_left_behind").items()) {
    findings.push_back({kProblem, entry.key() + " keeps idle items",
                        "They miss once the warm-up is over: " + text_in(entry.value()),
                        "To keep them, undrain it, mend the cause, and drain it again",
                        Json::array({{{"pool", name}, {"name", entry.key()}}})});
  }
}

void check_backlog(const std::string& name, const Json& pool, Findings& findings) {
  const double age = pool.value("backlog_age_seconds", 0.0);
  const bool is_lost = pool.value("backlog_needs_flush", 0) == 1;
  if (age < kLateBacklogSeconds && !is_lost) return;
  findings.push_back({age < kLateBacklogSeconds ? kWarning : kProblem,
                      fmt::format("Pool {} is {} behind", name, time_span(age)),
                      (is_lost ? "Keys were lost, so it is flushed once it answers"
                               : amount(pool.at("backlog_keys"), "key") + " to deliver") +
                          ". Its clients may read old values",
                      "Mend the way to that region: " + text_in(pool.at("backlog_trouble"), "it is slow")});
}

void check_other_proxies(const Json& stats, Findings& findings) {
  Group silent;
  std::set<std::string> seen;
  for (const Json& pool : stats.at("pools")) {
    const Group late = Group(pool.at("proxies")).where("state", "silent");
    for (const Group::One& proxy : late.all) {
      if (seen.insert(proxy.label).second) silent.all.push_back(proxy);
    }
  }
  const auto title = [](const Group& found, const char* how) {
    return (found.all.size() == 1 ? "Proxy " : "Proxies ") + found.are(how);
  };
  if (silent) {
    findings.push_back({kWarning, title(silent, "silent"), "A change of the ring waits a few seconds for it",
                        "Check that it runs, and reaches the backends"});
  }
  if (const Group lost(stats.at("lost_proxies")); lost) {
    const auto age = [&](const Json& each) {
      return time_span(stats.at("time").get<double>() - each.at("time").get<double>());
    };
    findings.push_back(
        {kWarning, title(lost, "lost"),
         fmt::format("Given up {} ago, after a crash, a freeze or a cut in the network", lost.few_of(age)),
         "Start it again, or send its clients elsewhere. Its log may say why it went"});
  }
}

void check_process(const Json& stats, Findings& findings) {
  if (!stats.at("reload_error").is_null()) {
    findings.push_back({kProblem, "The last reload was refused", stats.at("reload_error"),
                        "Mend the file, and reload. The earlier one stays in effect"});
  }
  if (stats.value("failing_discoveries", 0) != 0) {
    findings.push_back(
        {kProblem, "Discovery fails", "The backends may be out of date", "Mend the cause that the log names"});
  }
  if (stats.value("fleet_has_lease", 1) == 0 || stats.value("fleet_is_refused", 0) == 1) {
    findings.push_back({kProblem, "This member has trouble with its fleet",
                        text_in(stats.at("fleet_trouble"), "Its store has yet to take its report"),
                        "Mend that before you drain a backend or change the layout. Clients are served meanwhile"});
  }
  if (const double left = stats.value("certificate_seconds_left", kCertificateWarningSeconds);
      left < kCertificateWarningSeconds) {
    findings.push_back({left <= 0 ? kProblem : kWarning,
                        left <= 0 ? "A certificate has expired" : "A certificate expires in " + time_span(left),
                        "With an expired one, new TLS connections fail", "Replace its file, and reload"});
  }
  if (stats.at("buffered_bytes") > 0.75 * stats.at("memory_limit_bytes").get<double>()) {
    findings.push_back({kWarning, "The proxy is short of memory", "Clients are slowed down at limits.memory",
                        "Look for a slow backend or client, or raise that limit"});
  }
}

// These are warnings, or a script that restarts servers in turn would stop at the failures of its last step.
void check_recent(const Json& recent, Findings& findings) {
  const auto check = [&](const char* counter, const char* title, const char* noun, const char* advice) {
    if (recent.at(counter) == 0) return;
    findings.push_back({kWarning, title,
                        fmt::format("{} in the last {} s", amount(recent.at(counter), noun), Watch::kWindow.count()),
                        advice});
  };
  check("failed_requests", "Requests fail", "request", "See the backends' last errors");
  check("refused_clients", "Clients are turned away", "connection", "Raise limits.clients, or the limit on open files");
  check("expired_waits", "Requests waited too long", "time", "Look for a slow backend, or raise limits.memory");
  check("failed_logins", "Logins fail", "login", "Compare the clients' passwords with users_file");
}

void check_files(const Json& fleet, const Group& members, Findings& findings) {
  if (const Group found = members.where("file_is_outdated", true)) {
    findings.push_back({kWarning, found.subject("has an outdated file", "have outdated files"),
                        "The fleet has left that layout, and all members follow the fleet",
                        "Give it the present file, and reload. To go back, give the old one to more than half"});
  }
  if (const Group found = members.where("file_is_behind", true).where("file_is_outdated", false)) {
    const std::string waiting = fleet.at("waiting").is_null() ? ""
                                                              : fmt::format("; {}: {}", text_in(fleet.at("waiting")),
                                                                            few(fleet.at("waiting_for").get<Names>()));
    findings.push_back({kWarning, "A fleet change waits", found.subject("has a new file", "have new files") + waiting,
                        "Roll the new file out to the rest, or take it back"});
  }
  const auto has_refused = [&](const Json& each) {
    return !each.at("reload_error").is_null() && each.at("name") != fleet.at("member");
  };
  if (const Group found = members.where(has_refused)) {
    findings.push_back({kWarning, found.names() + " refused a reload",
                        found.few_of([](const Json& each) { return text_in(each.at("reload_error")); }),
                        "Mend the file there, and reload. The earlier one stays in effect"});
  }
}

}  // namespace

Json findings_in_stats(const Json& stats) {
  Findings findings;
  const auto for_each_pool = [&](auto check) {
    for (const auto& pool : stats.at("pools").items()) check(pool.key(), pool.value(), findings);
  };
  for_each_pool(check_service);
  check_reach(stats.at("pools"), findings);
  check_recent(stats.at("recent"), findings);
  for (const auto check : {check_agreement, check_backlog, check_move}) for_each_pool(check);
  check_other_proxies(stats, findings);
  check_process(stats, findings);
  check_servers(stats, findings);
  return gravest_first(std::move(findings));
}

Json findings_in_fleet(const Json& fleet) {
  // What it last read of the members may be long out of date.
  if (!fleet.at("trouble").is_null()) return Json::array();
  Findings findings;
  const Group members(fleet.at("members"));
  if (const Group found = Group(fleet.at("missing")).where("state", "out of touch")) {
    findings.push_back({kWarning, found.are("out of touch with the fleet"), "The store has no report from there",
                        "Check that it runs, and reaches the store"});
  }
  check_files(fleet, members, findings);
  if (const Group found = members.where([](const Json& each) { return !each.at("unreachable").empty(); })) {
    Names backends;
    for (const Group::One& member : found.all) {
      for (const Json& name : member.fields->at("unreachable")) backends.push_back(name);
    }
    findings.push_back({kWarning, fmt::format("{} cannot reach {}", found.names(), few(backends)),
                        "Until a backend is ejected, such a member's writes of its keys fail",
                        "Check memcached there, and the network to it"});
  }
  return gravest_first(std::move(findings));
}

}  // namespace ketamux::admin
