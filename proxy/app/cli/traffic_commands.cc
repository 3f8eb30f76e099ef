// The commands that ask a running proxy about its keys and requests.
#include <fmt/chrono.h>

#include <cmath>

#include "conf/values.h"
#include "proxy/app/cli/commands.h"
#include "proxy/app/cli/terminal.h"

namespace ketamux::cli {
namespace {

void print_request(const Json& line) {
  if (line.contains("lost")) return fmt::print("({} lost)\n", counted(line["lost"], "line"));
  const double time = line["time"];
  const Json& cause = line["cause"];
  const std::string result = shown(line["result"]) + (line["result"] == "miss" ? " (" + shown(cause) + ")" : "");
  fmt::print("{:%T}.{:03}  {:21}  {:7}  {:8.3f} ms  {:>7} B  {:14}  {}  {}\n",
             fmt::localtime(static_cast<std::time_t>(time)), std::llround(1000 * time) % 1000, shown(line["client"]),
             shown(line["command"]), 1000 * line["seconds"].get<double>(), shown(line["bytes"]), result,
             shown(line["backend"]), shown(line["key"]));
}

// Gives the last line of /keys or /purge, and `take` the others.
Json read_key_stream(const AdminPort& port, const AdminRequest& request,
                     const std::function<void(std::string_view)>& take) {
  Json total;
  ask_for_lines(port, request, [&](std::string_view line) {
    line.starts_with(R"({"key":)") ? take(line) : void(total = Json::parse(line));
  });
  if (total.is_null()) throw std::runtime_error("the proxy has stopped before the end of the list");
  if (!total["error"].is_null())
    throw std::runtime_error(
        fmt::format("{}{}", shown(total["error"]),
                    request.is_post ? fmt::format("; it has deleted only {}", counted(total["deleted"], "key")) : ""));
  return total;
}

}  // namespace

void explain(const AdminPort& port, const Query& query, bool as_json) {
  const std::string body = ask(port, {{"explain"}, query});
  if (as_json) return fmt::print("{}", body);
  const Json explanation = Json::parse(body);
  fmt::print("{}\n", shown(explanation.at("summary")));
  for (Json place : explanation.at("places")) {
    const Json& held = place["held"];
    std::string finding = held.is_null() ? "no answer" : "absent";
    if (held == true) finding = fmt::format("{}, ttl {}", counted(place["size"], "byte"), shown(place["ttl"]));
    if (place["hidden_by"].is_string()) finding += ", hidden by " + shown(place["hidden_by"]);
    fmt::print("  {:8}  {}  {}  {}  {}\n", shown(place["role"]), shown(place["backend"]), shown(place["address"]),
               shown(place["state"]), finding);
  }
}

void tap(const AdminPort& port, const Query& query, bool as_json) {
  ask_for_lines(port, {{"tap"}, query},
                [&](std::string_view line) { as_json ? fmt::print("{}\n", line) : print_request(Json::parse(line)); });
}

void list_keys(const AdminPort& port, const Query& query, bool as_json) {
  read_key_stream(port, {{"keys"}, query}, [&](std::string_view line) {
    if (as_json) return fmt::print("{}\n", line);
    const Json item = Json::parse(line);
    fmt::print("{}\t{}\t{}\n", shown(item["key"]), shown(item["size"]), shown(item["ttl"]));
  });
}

void purge(const AdminPort& port, const Query& query, bool is_confirmed, bool as_json) {
  if (query.at("prefix").empty())
    throw std::runtime_error("a purge needs a prefix; to delete all keys, send flush_all");
  const Json total =
      read_key_stream(port, {{is_confirmed ? "purge" : "keys"}, query, is_confirmed}, [](std::string_view /*line*/) {});
  if (as_json) return fmt::print("{}\n", total.dump());
  if (is_confirmed) return fmt::print("keys deleted: {}\n", shown(total["deleted"]));
  fmt::print("keys that start with {}: {}; give --yes to delete them\n", conf::quote(query.at("prefix")),
             shown(total["keys"]));
}

}  // namespace ketamux::cli
