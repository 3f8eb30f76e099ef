// The commands that ask a running proxy, by its admin port.
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proxy/app/cli/commands.h"

namespace ketamux::cli {
namespace {

using Json = nlohmann::ordered_json;

// A key may hold what a terminal would obey.
std::string shown(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "-" : value.dump();
  const std::string text = value;
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_ascii ? text : value.dump(-1, ' ', true);
}

void print_request(const Json& line) {
  if (line.contains("lost")) return fmt::print("({} lines lost)\n", line["lost"].get<uint64_t>());
  const double time = line["time"];
  const Json& cause = line["cause"];
  const std::string result = shown(line["result"]) + (line["result"] == "miss" ? " (" + shown(cause) + ")" : "");
  fmt::print("{:%T}.{:03}  {:21}  {:7}  {:8.3f} ms  {:>7} B  {:14}  {}  {}\n",
             fmt::localtime(static_cast<std::time_t>(time)), std::llround(1000 * time) % 1000, shown(line["client"]),
             shown(line["command"]), 1000 * line["seconds"].get<double>(), shown(line["bytes"]), result,
             shown(line["backend"]), shown(line["key"]));
}

}  // namespace

void explain(const AdminPort& port, const Query& query, bool as_json) {
  std::string body;
  get_from_admin_port(port, "/explain", query, [&](std::string_view piece) { body += piece; });
  if (as_json) return fmt::print("{}", body);
  const Json explanation = Json::parse(body);
  fmt::print("{}\n", shown(explanation.at("summary")));
  for (Json place : explanation.at("places")) {
    const Json& held = place["held"];
    std::string finding = held.is_null() ? "no answer" : "absent";
    if (held == true) finding = fmt::format("{} bytes, ttl {}", shown(place["size"]), shown(place["ttl"]));
    if (place["hidden_by"].is_string()) finding += ", hidden by " + shown(place["hidden_by"]);
    fmt::print("  {:8}  {}  {}  {}  {}\n", shown(place["role"]), shown(place["backend"]), shown(place["address"]),
               shown(place["state"]), finding);
  }
}

void tap(const AdminPort& port, const Query& query, bool as_json) {
  std::string rest;
  get_from_admin_port(port, "/tap", query, [&](std::string_view piece) {
    rest += piece;
    size_t start = 0;
    for (size_t end = 0; (end = rest.find('\n', start)) != std::string::npos; start = end + 1) {
      const std::string_view line = std::string_view(rest).substr(start, end - start);
      as_json ? fmt::print("{}\n", line) : print_request(Json::parse(line));
    }
    rest.erase(0, start);
    std::fflush(stdout);
  });
}

}  // namespace ketamux::cli
