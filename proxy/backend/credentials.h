// How a connection to one server is secured, and what it logs in with.
#pragma once

#include "conf/config.h"

namespace ketamux::backend {

struct Credentials {
  // `host_name` is that by which the server was discovered, or empty.
  static Credentials of(const conf::Access& access, const conf::Address& address, const std::string& host_name) {
    const std::string& host = host_name.empty() ? address.host : host_name;
    const auto own = access.server_names.find(address.text());
    const std::string name = own != access.server_names.end() ? own->second : access.certified_name(host);
    return {access.context, access.context ? name : "", access.login, access.forwards};
  }

  conf::TlsContextPtr tls;
  std::string certified_name;  // empty with no TLS
  std::shared_ptr<const security::Login> login;
  bool forwards = false;  // see kForwardingLine
};

}  // namespace ketamux::backend
