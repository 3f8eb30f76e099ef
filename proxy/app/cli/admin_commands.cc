#include "proxy/app/cli/admin_commands.h"

#include <fmt/chrono.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "conf/values.h"
#include "proxy/app/admin/guard.h"

namespace ketamux::cli {
namespace {

using nlohmann::json;

httplib::Client client_for(const AdminPort& port) {
  const size_t scheme_end = port.address.find("://");
  std::string place = scheme_end == std::string::npos ? port.address : port.address.substr(scheme_end + 3);
  if (place.ends_with('/')) place.pop_back();
  const conf::Address address = conf::parse_address(place, conf::kAdminPort);
  const std::string scheme =
      scheme_end == std::string::npos ? "http" : conf::lower_case(port.address.substr(0, scheme_end));
  httplib::Client client = address.is_path() ? httplib::Client(address.host, conf::kAdminPort)
                                             : httplib::Client(scheme + "://" + address.text());
  if (address.is_path()) {
    client.set_address_family(AF_UNIX);
    client.set_default_headers({{"Host", "localhost"}});
  }
  if (!port.ca_file.empty()) client.set_ca_cert_path(port.ca_file);
  if (const std::string token = admin::read_token(port.token_file); !token.empty()) client.set_bearer_token_auth(token);
  client.set_connection_timeout(std::chrono::seconds(5));
  client.set_read_timeout(std::chrono::hours(24));  // a tap may be silent for long
  return client;
}

// Gives `take` each piece of the body.
void get(const AdminPort& port, const std::string& route, const Query& query,
         const std::function<void(std::string_view)>& take) {
  httplib::Params parameters;
  for (const auto& [name, value] : query) {
    if (!value.empty()) parameters.emplace(name, value);
  }
  int status = 0;
  std::string refusal;
  const auto on_head = [&](const httplib::Response& response) {
    status = response.status;
    return true;
  };
  const auto on_body = [&](const char* bytes, size_t size) {
    status == HTTP_OK ? take({bytes, size}) : void(refusal.append(bytes, size));
    return true;
  };
  const httplib::Result result = client_for(port).Get(route, parameters, {}, on_head, on_body);
  if (status == 0) {
    throw std::runtime_error(
        fmt::format("no answer from an admin port at {} ({}); give its address with --admin, after "
                    "https:// if it has admin_tls",
                    port.address, to_string(result.error())));
  }
  const std::string cause = refusal.substr(0, refusal.find('\n'));
  if (status == 401)
    throw std::runtime_error("the admin token is missing or wrong: set KETAMUX_ADMIN_TOKEN, or give --token-file");
  if (status != HTTP_OK) throw std::runtime_error(fmt::format("{} says: {}", port.address, cause));
  if (!result) throw std::runtime_error("the proxy has closed the connection");
}

// A key may hold what a terminal would obey.
std::string shown(const json& value) {
  if (!value.is_string()) return value.is_null() ? "-" : value.dump();
  const std::string text = value;
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_ascii ? text : value.dump(-1, ' ', true);
}

void print_request(const json& line) {
  if (line.contains("lost")) return fmt::print("({} lines lost)\n", line["lost"].get<uint64_t>());
  const double time = line["time"];
  const json& cause = line["cause"];
  const std::string result = shown(line["result"]) + (line["result"] == "miss" ? " (" + shown(cause) + ")" : "");
  fmt::print("{:%T}.{:03}  {:21}  {:7}  {:8.3f} ms  {:>7} B  {:14}  {}  {}\n",
             fmt::localtime(static_cast<std::time_t>(time)), std::llround(1000 * time) % 1000, shown(line["client"]),
             shown(line["command"]), 1000 * line["seconds"].get<double>(), shown(line["bytes"]), result,
             shown(line["backend"]), shown(line["key"]));
}

}  // namespace

void explain(const AdminPort& port, const Query& query, bool as_json) {
  std::string body;
  get(port, "/explain", query, [&](std::string_view piece) { body += piece; });
  if (as_json) return fmt::print("{}", body);
  const json explanation = json::parse(body);
  fmt::print("{}\n", shown(explanation.at("summary")));
  for (json place : explanation.at("places")) {
    const json& held = place["held"];
    std::string finding = held.is_null() ? "no answer" : "absent";
    if (held == true) finding = fmt::format("{} bytes, ttl {}", shown(place["size"]), shown(place["ttl"]));
    if (place["hidden_by"].is_string()) finding += ", hidden by " + shown(place["hidden_by"]);
    fmt::print("  {:8}  {}  {}  {}  {}\n", shown(place["role"]), shown(place["backend"]), shown(place["address"]),
               shown(place["state"]), finding);
  }
}

void tap(const AdminPort& port, const Query& query, bool as_json) {
  std::signal(SIGPIPE, SIG_DFL);  // the library ignores it, and `ketamux tap | head` must end
  std::string rest;
  get(port, "/tap", query, [&](std::string_view piece) {
    rest += piece;
    size_t start = 0;
    for (size_t end = 0; (end = rest.find('\n', start)) != std::string::npos; start = end + 1) {
      const std::string_view line = std::string_view(rest).substr(start, end - start);
      as_json ? fmt::print("{}\n", line) : print_request(json::parse(line));
    }
    rest.erase(0, start);
    std::fflush(stdout);
  });
}

}  // namespace ketamux::cli
