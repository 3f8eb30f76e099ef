#include "proxy/fleet/stores/etcd_complaint.h"

#include <array>
#include <nlohmann/json.hpp>

#include "proxy/base/log.h"

namespace ketamux::fleet {
namespace {

struct KnownCause {
  std::string_view sign;  // in the reply's body
  std::string_view text;
  bool is_of_cluster = false;
};

// The gateway is a client of its own server, and logs in there with the server's certificate.
constexpr std::string_view kGatewayIsRefused =
    "its HTTP gateway cannot reach the server behind it. With --client-cert-auth, etcd's own certificate must be good "
    "for clients too (clientAuth), and from an authority in its --trusted-ca-file";

constexpr auto kKnownCauses = std::to_array<KnownCause>({
    {"database space exceeded",
     "it has reached its quota (NOSPACE). Compact and defragment it, and then run `etcdctl alarm disarm`", true},
    {"request is too large", "the view is over its --max-request-bytes", true},
    {"user name is empty", "it asks for a login; set fleet.auth_file", true},
    {"permission denied", "the user of fleet.auth_file may not read and write the keys under ketamux/", true},
    {"authentication failed", "it refuses the user or password of fleet.auth_file"},
    {"CommonName", "with logins on, it refuses a client certificate that has a common name (CN), as fleet.cert does"},
    {"404 page not found",
     "it has no HTTP gateway there. Give its client port, usually 2379; if etcd is started by --config-file, add "
     "`enable-grpc-gateway: true` to that"},
    {"\"connection closed", kGatewayIsRefused},
    {"connection error", kGatewayIsRefused},
});

}  // namespace

Complaint etcd_complaint_in(const std::string& body) {
  for (const auto& [sign, text, is_of_cluster] : kKnownCauses) {
    if (body.find(sign) != std::string::npos) return {std::string(text), is_of_cluster};
  }
  const auto reply = nlohmann::json::parse(body, nullptr, false);
  // A stream has its error inside an object.
  const auto& error = reply.contains("error") && reply["error"].is_object() ? reply["error"] : reply;
  if (error.contains("message") && error["message"].is_string())
    return {log::printable(error["message"].get<std::string>().substr(0, 200))};
  return {"its reply is not that of etcd 3.4 or later"};
}

}  // namespace ketamux::fleet
