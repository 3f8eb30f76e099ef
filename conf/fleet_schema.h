// The key `fleet`.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "conf/config.h"
#include "conf/security_schema.h"
#include "conf/setting.h"

namespace ketamux::conf {

constexpr size_t kMaxEtcdServers = 16;
constexpr uint16_t kEtcdPort = 2379;

inline bool is_https(const Setting& url) { return lower_case(url.text()).starts_with("https://"); }

// `example` and `secrets_key` are for the messages.
inline Address read_url(const Setting& url, uint16_t usual_port, std::string_view example,
                        std::string_view secrets_key) {
  std::string_view rest = url.text();
  if (rest.find('@') != std::string_view::npos)
    url.refuse(fmt::format("a URL here holds no user or password; secrets go in '{}'", secrets_key));
  if (is_https(url) || lower_case(rest).starts_with("http://")) rest.remove_prefix(rest.find("://") + 3);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.find('/') != std::string_view::npos) url.refuse(fmt::format("expected a URL such as {}", example));
  return url.as([=](std::string_view /*url*/) { return parse_address(rest, usual_port); });
}

inline bool is_namespace(const std::string& text) {
  return !text.empty() && text.size() < 64 && !text.starts_with('-') && !text.ends_with('-') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

// `true`, `false` or keys. It sets `has_tls` and `ca` as the server needs them.
inline std::optional<Kubernetes> read_kubernetes(const Setting& setting, bool& has_tls, std::string& ca) {
  if (setting.is(Node::Kind::null) || (setting.is(Node::Kind::scalar) && !setting.as(parse_flag))) return std::nullopt;
  Kubernetes cluster;
  has_tls = true;
  if (setting.is(Node::Kind::scalar)) return cluster;
  const auto read_server = [&](const Setting& url) {
    if (url.is(Node::Kind::null)) return;
    has_tls = !lower_case(url.text()).starts_with("http://");
    cluster.server = read_url(url, has_tls ? 443 : 80, "https://10.0.0.1:6443", "fleet.kubernetes.token_file");
  };
  const auto read_namespace = [&](const Setting& s) {
    if (s.is(Node::Kind::null)) return;
    if (!is_namespace(cluster.space = s.text()))
      s.refuse("a namespace holds 1 to 63 lower-case letters, digits and hyphens, with no hyphen at an end");
  };
  setting.read({{"server", read_server},
                {"namespace", read_namespace},
                path_field("ca", ca),
                path_field("token_file", cluster.token_file)});
  return cluster;
}

inline std::vector<Address> read_etcd(const Setting& urls, bool& has_tls) {
  std::vector<Address> servers;
  for (const Setting& url : urls.items()) {
    if (servers.size() == kMaxEtcdServers) url.refuse(fmt::format("more than {} servers", kMaxEtcdServers));
    if (std::exchange(has_tls, is_https(url)) != is_https(url) && !servers.empty())
      url.refuse("all URLs must be https://, or none");
    if (url.text().find(',') != std::string::npos) url.refuse("write several URLs as a list: [\"URL\", \"URL\"]");
    servers.push_back(read_url(url, kEtcdPort, "http://10.0.0.5:2379", "fleet.auth_file"));
  }
  return servers;
}

inline std::optional<Fleet> read_fleet(const Setting& setting) {
  using namespace std::chrono_literals;
  if (setting.is(Node::Kind::null)) return std::nullopt;
  Fleet fleet;
  Tls tls;
  bool has_tls = false;
  std::string cluster_ca;
  std::optional<std::chrono::milliseconds> lease;
  const auto read_fleet_name = [&](const Setting& s) {
    fleet.name = read_name(s);
    if (fleet.name.find('/') != std::string::npos) s.refuse("a fleet's name holds no '/'");
  };
  std::vector<Setting::Field> fields{
      {"etcd", [&](const Setting& s) { fleet.etcd = read_etcd(s, has_tls); }},
      {"kubernetes", [&](const Setting& s) { fleet.kubernetes = read_kubernetes(s, has_tls, cluster_ca); }},
      {"name", read_fleet_name},
      {"member", [&](const Setting& s) { fleet.member = read_name(s); }},
      {"lease", [&](const Setting& s) { lease = s.as(parse_duration, 1s, 5min); }},
      {"auth_file", [&](const Setting& s) { fleet.access.auth_file = read_optional_path(s); }}};
  std::ranges::move(client_tls_fields(tls), std::back_inserter(fields));
  setting.read(fields);
  if (fleet.etcd.empty() && !fleet.kubernetes)
    setting.refuse("'etcd' is missing: list its URLs, as in [\"http://10.0.0.5:2379\"], or write 'kubernetes: true'");
  if (!fleet.etcd.empty() && fleet.kubernetes) setting.refuse("give 'etcd' or 'kubernetes', and not both");
  if (fleet.kubernetes && !fleet.access.auth_file.empty())
    setting.refuse("'auth_file' is for etcd; Kubernetes takes 'kubernetes.token_file'");
  if (!cluster_ca.empty() && !tls.ca.empty()) setting.refuse("give 'ca' or 'kubernetes.ca', and not both");
  if (!cluster_ca.empty()) tls.ca = cluster_ca;
  // There each renewal is a write to the cluster's own etcd.
  fleet.lease = lease.value_or(fleet.kubernetes ? 15s : fleet.lease);
  check_pair(setting, tls);
  if (!has_tls && !(tls.ca + tls.cert + tls.server_name).empty())
    setting.refuse("'ca', 'cert', 'key' and 'server_name' need URLs that start with https://");
  if (has_tls) fleet.access.tls = tls;
  return fleet;
}

}  // namespace ketamux::conf
