#include "proxy/cli/commands.h"

#include <fmt/core.h>

#include <iostream>

#include "conf/values.h"
#include "proxy/protocol/command.h"
#include "proxy/server/server.h"

namespace ketamux::cli {

void serve(const conf::Config& config, const std::string& file, bool takeover) {
  server::Server(config, {file, takeover}).run();
}

void check(const std::string& file, const conf::Config& config) {
  const conf::Pool& pool = config.pool;
  fmt::print("{}: ok\n", file);
  for (const conf::Address& address : config.listen) fmt::print("listen   {}\n", address.text());
  fmt::print("admin    {}\nthreads  {}\n", config.admin.text(), config.threads);
  fmt::print("timeout  {}; probes every {}, down after {} failures, up after {} successes\n",
             conf::format_duration(pool.timeout), conf::format_duration(pool.health.interval), pool.health.failures,
             pool.health.successes);
  fmt::print("pool     {}, with {} backend{}\n", pool.name, pool.backends.size(), pool.backends.size() == 1 ? "" : "s");
  const std::vector<double> shares = pool.layout().ring.shares();
  for (size_t i = 0; i < shares.size(); ++i) {
    const conf::Backend& backend = pool.backends[i];
    fmt::print("  {:5.1f}%  {}  {}  weight {}\n", 100 * shares[i], backend.name, backend.address.text(),
               backend.weight);
  }
}

void locate(const conf::Config& config, const std::vector<std::string>& keys) {
  const ring::Ring ring = config.pool.layout().ring;
  std::vector<std::string> endings;
  for (const conf::Backend& backend : config.pool.backends) {
    endings.push_back(fmt::format("\t{}\t{}\n", backend.name, backend.address.text()));
  }
  const auto print = [&](const std::string& key) {
    if (key.empty() || key.size() > protocol::kMaxKeyBytes) {
      throw std::runtime_error(fmt::format("{} is not a key: a key holds 1 to 250 bytes", conf::quote(key)));
    }
    std::cout << key << endings[ring.owner(key)];
  };

  for (const std::string& key : keys) print(key);
  if (!keys.empty()) return;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::ios::sync_with_stdio(false);
  std::string line;
  for (bool first = true; std::getline(std::cin, line); first = false) {
    if (first && line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) print(line);
  }
}

}  // namespace ketamux::cli
