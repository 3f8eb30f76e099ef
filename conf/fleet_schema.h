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

inline Address read_etcd_url(const Setting& url) {
  std::string_view rest = url.text();
  if (rest.find(',') != std::string_view::npos) url.refuse("write several URLs as a list: [\"URL\", \"URL\"]");
  if (rest.find('@') != std::string_view::npos)
    url.refuse("a URL here holds no user or password; put them in 'fleet.auth_file'");
  if (is_https(url) || lower_case(rest).starts_with("http://")) rest.remove_prefix(rest.find("://") + 3);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.find('/') != std::string_view::npos) url.refuse("expected a URL such as http://10.0.0.5:2379");
  return url.as([rest](std::string_view /*url*/) { return parse_address(rest, kEtcdPort); });
}

inline std::optional<Fleet> read_fleet(const Setting& setting) {
  using namespace std::chrono_literals;
  if (setting.is(Node::Kind::null)) return std::nullopt;
  Fleet fleet;
  Tls tls;
  bool has_tls = false;
  const auto read_etcd = [&](const Setting& urls) {
    for (const Setting& url : urls.items()) {
      if (fleet.etcd.size() == kMaxEtcdServers) url.refuse(fmt::format("more than {} servers", kMaxEtcdServers));
      if (std::exchange(has_tls, is_https(url)) != is_https(url) && !fleet.etcd.empty())
        url.refuse("all URLs must be https://, or none");
      fleet.etcd.push_back(read_etcd_url(url));
    }
  };
  const auto read_fleet_name = [&](const Setting& s) {
    fleet.name = read_name(s);
    if (fleet.name.find('/') != std::string::npos) s.refuse("a fleet's name holds no '/'");
  };
  std::vector<Setting::Field> fields{
      {"etcd", read_etcd},
      {"name", read_fleet_name},
      {"member", [&](const Setting& s) { fleet.member = read_name(s); }},
      {"lease", [&](const Setting& s) { fleet.lease = s.as(parse_duration, 1s, 5min); }},
      {"auth_file", [&](const Setting& s) { fleet.access.auth_file = read_optional_path(s); }}};
  std::ranges::move(client_tls_fields(tls), std::back_inserter(fields));
  setting.read(fields);
  if (fleet.etcd.empty()) setting.refuse("'etcd' is missing: list its URLs, as in [\"http://10.0.0.5:2379\"]");
  check_pair(setting, tls);
  if (!has_tls && !(tls.ca + tls.cert + tls.server_name).empty())
    setting.refuse("'ca', 'cert', 'key' and 'server_name' need URLs that start with https://");
  if (has_tls) fleet.access.tls = tls;
  return fleet;
}

}  // namespace ketamux::conf
