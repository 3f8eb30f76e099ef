#include "proxy/app/cli/commands.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "conf/advice.h"
#include "conf/changes.h"
#include "conf/credentials.h"
#include "conf/plural.h"
#include "conf/raw_text.h"
#include "conf/values.h"
#include "proxy/app/process/process.h"
#include "proxy/base/log.h"
#include "proxy/protocol/command.h"
#include "ring/dialect.h"

namespace ketamux::cli {

namespace {

std::string describe_listener(const conf::Config& config, const conf::Address& address) {
  const auto asked = config.admissions.find(address.text());
  if (asked == config.admissions.end()) return address.text();
  return fmt::format("{}{}{}", address.text(), asked->second.needs_tls ? ", with TLS" : "",
                     asked->second.needs_login ? ", with a login" : "");
}

// A port that is taken is no fault, since the proxy itself may have it. A service manager may make a socket's folder.
void check_listener(const conf::Address& address, std::string_view setting) {
  try {
    if (!address.host.starts_with('/')) return net::ListeningSocket::check_host(address.host);
    if (!std::filesystem::is_directory(std::filesystem::path(address.host).parent_path()))
      fmt::print(stderr, "warning: the folder of {} must exist before a start\n", conf::quote(address.host));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot listen on {} ({}): {}", address.text(), setting, error.what()));
  }
}

void sum_up(const conf::Config& config, const conf::Pool& pool, const std::vector<double>& shares) {
  fmt::print("pool     {}, with {}\n", pool.name, conf::plural(pool.backends.size(), "backend"));
  for (const conf::Address& address : pool.listen) fmt::print("  listen   {}\n", describe_listener(config, address));
  if (pool.access.tls || pool.access.login)
    fmt::print("  access   {}, {}\n", pool.access.tls ? "TLS" : "no TLS", pool.access.login ? "a login" : "no login");
  fmt::print("  ring     {}, {}, {}; replicas {}, warm-up {}\n", dialect_of(pool.ring.style).name,
             ring::kMethodNames[static_cast<size_t>(pool.ring.distribution)], function_of(pool.ring.hash).name,
             pool.ring.replicas, conf::format_duration(pool.warm_up));
  fmt::print("  timeout  {}; probes every {}, down after {}, up after {}\n", conf::format_duration(pool.timeout),
             conf::format_duration(pool.health.interval), conf::plural(pool.health.failures, "failure"),
             conf::plural(pool.health.successes, "success", "successes"));
  if (pool.near_cache)
    fmt::print("  near     hot keys under {}, for {}\n",
               conf::plural(pool.near_cache->prefixes.size(), "prefix", "prefixes"),
               conf::format_duration(pool.near_cache->ttl));
  if (pool.mirror)
    fmt::print("  mirror   {:g}% of the keys go to pool {} too\n", 100 * pool.mirror->share, pool.mirror->pool);
  for (size_t i = 0; i < shares.size(); ++i) {
    const conf::Backend& backend = pool.backends[i];
    const std::string share = pool.discoveries.empty() ? fmt::format("{:5.1f}%", 100 * shares[i]) : "      ";
    fmt::print("  {}  {}  {}  weight {}{}{}{}\n", share, backend.name,
               backend.origin.empty() ? backend.address.text() : "(all that it finds)", backend.weight,
               backend.zone.empty() ? "" : "  zone " + backend.zone, backend.is_drained ? "  drained" : "",
               backend.is_spare ? "  spare" : "");
  }
}

}  // namespace

int serve(const conf::Config& config, const conf::File& file, const conf::Stamps& stamps, bool takeover) {
  process::configure_log(config.log);
  log::write_in_background();
  std::at_quick_exit(log::flush_before_exit);
  std::atexit(log::flush_before_exit);
  try {
    process::Process(config, file, stamps, takeover).run();
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    if (!config.log.is_json) throw;
    log::write(log::Level::error, error.what());
    return EXIT_FAILURE;
  }
}

void reload(int process) {
  process::ask_to_reload(process);
  fmt::print("reloaded\n");
}

conf::Config load_with_members(const conf::File& file) {
  conf::Config config = conf::load_file(file);
  if (!config.has_discoveries()) return config;
  conf::Stamps stamps;
  open_credentials(config, stamps);
  net::EventLoop loop;
  base::MemoryBudget memory(config.limits.memory, 1);
  net::ThreadContext thread(loop, memory);
  net::DnsResolver resolver(loop, thread.memory, process::texts_of(config.dns.servers));
  control::Events events;
  discovery::Discoverer discoverer(thread, resolver, events);
  discover_first(loop, discoverer, std::make_shared<conf::Config>(config));
  if (const std::string gap = discoverer.gap(); !gap.empty()) throw std::runtime_error(gap);
  return *discoverer.expanded();
}

void check(const std::string& file, const conf::Config& config) {
  for (const conf::Address& address : config.listeners()) check_listener(address, "listen");
  check_listener(config.admin, "admin");
  fmt::print("{}: ok\n", file);
  for (const conf::Address& address : config.listen) fmt::print("listen   {}\n", describe_listener(config, address));
  fmt::print("admin    {}\nthreads  {}\n", config.admin.text(), config.threads);
  fmt::print("hash     {}\n", conf::hash_of(config));
  if (const auto expiry = conf::first_expiry(config)) {
    const int64_t left = *expiry - std::time(nullptr);
    fmt::print("tls      the first certificate {}\n",
               left < 0 ? "has expired" : "expires in " + conf::plural(left / 86400, "day"));
  }
  if (!config.state_dir.empty()) fmt::print("state    {}\n", conf::quote(config.state_dir));
  for (size_t i = 0; config.fleet && i < config.fleet->etcd.size(); ++i)
    fmt::print("fleet    {}, by etcd at {}\n", conf::quote(config.fleet->name), config.fleet->etcd[i].text());
  if (config.fleet && config.fleet->kubernetes) {
    fmt::print("fleet    {}, by Kubernetes at {} in the namespace {}\n", conf::quote(config.fleet->name),
               config.fleet->kubernetes->server.value_or(conf::Address()).text(), config.fleet->kubernetes->space);
  }
  for (const conf::Pool& pool : config.pools) {
    if (!pool.cache_name.empty()) fmt::print("cache    {} is pool {}\n", conf::quote(pool.cache_name), pool.name);
  }
  for (const conf::Pool& pool : config.pools) {
    if (!pool.invalidate.empty())
      fmt::print("writes   to pool {} delete their keys in {}\n", pool.name, fmt::join(pool.invalidate, ", "));
  }
  for (const conf::Route& route : config.routes) {
    if (!route.prefix.empty())
      fmt::print("route    {} to pool {}\n", conf::quote(route.prefix), conf::destination_of(config, route));
  }
  for (size_t i = 0; i < config.pools.size(); ++i) {
    const conf::Pool& pool = config.pools[i];
    const ring::Ring ring = pool.ring_in_service();
    sum_up(config, pool, ring.shares());
    std::fflush(stdout);
    for (const std::string& warning : conf::warnings_about(config, i, ring))
      fmt::print(stderr, "warning: pool {}: {}\n", pool.name, warning);
  }
  for (const std::string& warning : conf::warnings_about_access(config))
    fmt::print(stderr, "warning: access: {}\n", warning);
}

// The notes stay with the result, and are shown as well if that goes to a file.
void import_file(const std::string& file, const std::string& flags) {
  const conf::Imported imported = conf::import_file(file, flags);
  for (const std::string& note : imported.notes) {
    fmt::print("# {}\n", note);
    if (isatty(STDOUT_FILENO) == 0) fmt::print(stderr, "note: {}\n", note);
  }
  fmt::print("{}", imported.yaml);
}

void locate(const conf::Config& config, const std::string& pool, const std::vector<std::string>& keys) {
  const size_t chosen = config.pool_named(pool);
  if (!pool.empty() && chosen == conf::Config::kNoPool)
    throw std::runtime_error("no pool is named " + conf::quote(pool));
  std::vector<std::optional<ring::Ring>> rings(config.pools.size());
  const auto print = [&](const std::string& key) {
    if (key.empty() || key.size() > protocol::kMaxKeyBytes) {
      throw std::runtime_error(fmt::format("{} is not a key: a key holds 1 to 250 bytes", conf::quote(key)));
    }
    const auto [index, stored] = pool.empty() ? config.resolve(key) : std::pair(chosen, std::string_view(key));
    if (index == conf::Config::kNoPool)
      throw std::runtime_error(fmt::format("no route takes {}: name a pool with --pool", conf::quote(key)));
    if (!rings[index]) rings[index] = config.pools[index].ring_in_service();
    const conf::Backend& owner = config.pools[index].backends[rings[index]->owner(stored)];
    std::cout << key << '\t' << owner.name << '\t' << owner.address.text() << '\n';
  };
  for (const std::string& key : keys) print(key);
  if (!keys.empty()) return;
  std::ios::sync_with_stdio(false);
  std::string line;
  for (bool first = true; std::getline(std::cin, line); first = false) {
    if (first) conf::drop_byte_order_mark(line);
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) print(line);
  }
}

}  // namespace ketamux::cli
