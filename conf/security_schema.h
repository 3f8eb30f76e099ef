// The keys for TLS and authentication. They only name files, which credentials.h reads.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

// An empty one, as from a variable that was not filled in, would loosen who is trusted.
inline Setting::Field path_field(std::string_view key, std::string& path) {
  return {key, [&path](const Setting& s) {
            path = read_optional_path(s);
            if (path.empty() && !s.is(Node::Kind::null)) s.refuse("the name is empty; for no file, write null");
          }};
}

inline std::string read_server_name(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return "";
  if (Address{setting.text()}.is_numeric()) return setting.text();
  const Address address = setting.as(parse_address, uint16_t{0});
  if (address.is_path() || address.port != 0) setting.refuse("give a host name or an IP address, with no port");
  return address.host;
}

// For keys that stand among others. Call check_pair() once they are read.
inline std::vector<Setting::Field> client_tls_fields(Tls& tls) {
  return {path_field("ca", tls.ca),
          path_field("cert", tls.cert),
          path_field("key", tls.key),
          {"server_name", [&tls](const Setting& s) { tls.server_name = read_server_name(s); }}};
}

inline void check_pair(const Setting& setting, const Tls& tls) {
  if (tls.cert.empty() != tls.key.empty()) setting.refuse("'cert' and 'key' go together");
}

// `tls`, for the listeners and the admin port.
inline std::optional<Tls> read_own_tls(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  Tls tls;
  setting.read({path_field("cert", tls.cert), path_field("key", tls.key), path_field("client_ca", tls.ca)});
  if (tls.cert.empty() || tls.key.empty()) setting.refuse("give both 'cert' and 'key'");
  return tls;
}

// `backend_tls`: true, false or keys.
inline std::optional<Tls> read_backend_tls(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  if (setting.is(Node::Kind::scalar)) return setting.as(parse_flag) ? std::optional(Tls()) : std::nullopt;
  Tls tls;
  setting.read(client_tls_fields(tls));
  check_pair(setting, tls);
  return tls;
}

}  // namespace ketamux::conf
