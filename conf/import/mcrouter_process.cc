#include "conf/import/mcrouter_process.h"

#include <fmt/format.h>

#include "conf/config.h"
#include "conf/import/output.h"

namespace ketamux::conf::mcrouter {
namespace {

constexpr uint64_t kMostThreads = 256;

std::vector<std::string> every_interface() {
  if (has_ipv6()) return {"0.0.0.0", "::"};
  return {"0.0.0.0"};
}

// --listen-addresses does not hold for the ports of TLS.
Node listeners_of(const CommandLine& flags, Place place, std::vector<std::string>& notes) {
  Node all{Node::Kind::list, place};
  const std::vector<std::string> chosen = flags.list("listen-addresses");
  for (const uint16_t port : flags.ports("port")) {
    for (const std::string& host : chosen.empty() ? every_interface() : chosen)
      append(all, scalar_at(place, Address{host, port}.text()));
  }
  for (const uint16_t port : flags.ports("ssl-port")) {
    for (const std::string& host : every_interface())
      append(all, map_at(place, {{"address", Address{host, port}.text()}, {"tls", "true"}}));
  }
  if (flags.has("ssl-port") || (flags.has("port") && chosen.empty())) {
    notes.emplace_back(has_ipv6() ? "like mcrouter, it listens on every interface. On a host with no IPv6, remove [::]"
                                  : "like mcrouter, it listens on every interface. On a host with IPv6, add [::]");
  }
  if (const std::string path = flags.text("unix-domain-sock"); !path.empty()) {
    if (!path.starts_with('/')) throw std::runtime_error("--flags: --unix-domain-sock: give the whole path");
    append(all, scalar_at(place, path));
  }
  return all;
}

// Older releases of mcrouter have one certificate for both sides.
Node own_tls_of(const CommandLine& flags, Place place) {
  const auto file = [&](const std::string& kind) {
    const std::string flag = fmt::format("pem-{}-path", kind);
    std::string path = flags.text(flags.has("server-" + flag) ? "server-" + flag : flag);
    if (path.empty()) throw std::runtime_error("--flags: --ssl-port needs --server-" + flag);
    return path;
  };
  Node tls = map_at(place, {{"cert", file("cert")}, {"key", file("key")}});
  if (flags.is_on("ssl-require-peer-certs")) put(tls, "client_ca", file("ca"));
  return tls;
}

}  // namespace

Node process_keys(const CommandLine& flags, const Node& body, std::vector<std::string>& notes) {
  Node keys{Node::Kind::map, body.place};
  Node listeners = listeners_of(flags, body.place, notes);
  if (listeners.items.empty()) {
    append(listeners, scalar_at(body.place, fmt::format("127.0.0.1:{}", free_port(body, kMemcachedPort))));
    notes.emplace_back(flags.is_given() ? "--flags has no --port, so set 'listen'"
                                        : "mcrouter's ports, --route-prefix, --server-timeout and --enable-flush-cmd "
                                          "are not in its file: give its command line with --flags");
  }
  put(keys, "listen", listeners.items.size() == 1 ? *listeners.items[0] : listeners);
  if (!flags.ports("ssl-port").empty()) put(keys, "tls", own_tls_of(flags, body.place));
  if (const std::string flag = flags.has("proxy-threads") ? "proxy-threads" : "num-proxies"; flags.has(flag))
    put(keys, "threads", flags.text(flag) == "auto" ? "auto" : std::to_string(flags.number(flag, 1, kMostThreads)));
  put(keys, "allow_flush_all", flags.is_on("enable-flush-cmd") ? "true" : "false");
  if (flags.is_on("disable-miss-on-get-errors")) put(keys, "read_errors", "error");
  if (const uint64_t failures = flags.number("timeouts-until-tko", 1, kMaxStreak); failures != 0)
    put(keys, "health", map_at(body.place, {{"failures", std::to_string(failures)}}));
  if (!flags.left_out().empty())
    notes.push_back(fmt::format("these flags have no equal, and are left out: {}", fmt::join(flags.left_out(), ", ")));
  return keys;
}

Node backend_tls_of(const CommandLine& flags, Place place) {
  Node tls{Node::Kind::map, place};
  for (const char* kind : {"ca", "cert", "key"}) {
    if (std::string path = flags.text(fmt::format("pem-{}-path", kind)); !path.empty()) put(tls, kind, std::move(path));
  }
  return tls.entries.empty() ? scalar_at(place, "true") : tls;
}

}  // namespace ketamux::conf::mcrouter
