#include "proxy/app/admin/guard.h"

#include <fmt/core.h>
#include <nettle/memops.h>

#include <cstdlib>
#include <fstream>

#include "conf/credentials.h"
#include "conf/values.h"

namespace ketamux::admin {
namespace {

constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;

// A page whose own name was made to point at this machine still sends that name.
bool names_this_machine(std::string_view host) {
  try {
    const conf::Address address = conf::parse_address(host, conf::kAdminPort);
    return address.is_numeric() || address.is_local();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

Guard::Guard(const conf::Config& config)
    : is_local_(config.admin.is_local()), token_(conf::read_admin_token(config.admin_token_file)) {}

// Its time does not depend on where the two differ.
bool Guard::has_token(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = request.header("Authorization").value_or("");
  if (header.size() != kScheme.size() + token_.size() || conf::lower_case(header.substr(0, kScheme.size())) != kScheme)
    return false;
  return memeql_sec(header.data() + kScheme.size(), token_.data(), token_.size()) != 0;
}

std::optional<Response> Guard::refusal(const HttpRequest& request, bool is_sensitive) const {
  const std::string host(request.header("Host").value_or("localhost"));
  const auto origin = request.header("Origin");
  if (origin && origin != "http://" + host && origin != "https://" + host) {
    return Response{kForbidden, "requests from other sites are refused\n"};
  }
  if (!is_sensitive) return std::nullopt;
  if (!token_.empty()) {
    if (has_token(request)) return std::nullopt;
    return Response{.status = kUnauthorized,
                    .body = "send the admin token as 'Authorization: Bearer TOKEN'\n",
                    .headers = {{"WWW-Authenticate", "Bearer"}}};
  }
  if (!is_local_)
    return Response{kForbidden, "off loopback this needs a token: set admin_token_file or KETAMUX_ADMIN_TOKEN\n"};
  if (!names_this_machine(host))
    return Response{kForbidden, "without an admin token, call this by localhost or an IP address\n"};
  return std::nullopt;
}

}  // namespace ketamux::admin
