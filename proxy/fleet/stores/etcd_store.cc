#include "proxy/fleet/stores/etcd_store.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "proxy/fleet/stores/etcd_complaint.h"
#include "proxy/security/users.h"

namespace ketamux::fleet {
namespace {

using Json = nlohmann::json;

constexpr int kUnauthorized = 401;

// The gateway writes 64-bit numbers as text, and leaves out every field that is zero or empty.
std::string with_field(const char* name, const std::string& value) { return Json{{name, value}}.dump(); }

std::string range_under(std::string prefix) {
  Json range{{"key", to_base64(prefix)}};
  ++prefix.back();
  range["range_end"] = to_base64(prefix);
  return range.dump();
}

std::string swap_request(const std::string& key, const Store::Entry& entry) {
  const Json same{
      {"key", to_base64(key)}, {"target", "MOD"}, {"mod_revision", entry.revision.empty() ? "0" : entry.revision}};
  const Json put{{"request_put", {{"key", to_base64(key)}, {"value", to_base64(entry.value)}}}};
  return Json{{"compare", Json::array({same})}, {"success", Json::array({put})}}.dump();
}

std::string put_request(const std::string& key, const std::string& value, const std::string& lease) {
  return Json{{"key", to_base64(key)}, {"value", to_base64(value)}, {"lease", lease}}.dump();
}

std::string watch_request(const std::string& key) { return Json{{"create_request", {{"key", to_base64(key)}}}}.dump(); }

std::string login_request(const security::Login& login) {
  return Json{{"name", login.user}, {"password", login.password}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string text_in(const std::string& body, const char* field) {
  const Json reply = Json::parse(body, nullptr, false);
  return reply.contains(field) && reply[field].is_string() ? reply[field].get<std::string>() : "";
}

void expect_header(const Json& reply) { reply.at("header"); }

}  // namespace

// A server that is cut off from its cluster is to say so, and not keep a stream open with no news.
ApiClient::Request EtcdStore::request_for(const char* path, std::string body) const {
  ApiClient::Request request{
      path, {{"Content-Type", "application/json"}, {"Grpc-Metadata-hasleader", "true"}}, std::move(body)};
  if (!token_.empty()) request.headers.emplace_back("Authorization", token_);
  return request;
}

base::Task<bool> EtcdStore::log_in() {
  if (std::exchange(token_turn_, client_.turn()) != client_.turn()) token_.clear();
  if (!client_.access().login || !token_.empty()) co_return true;
  auto calling = client_.call(request_for("/v3/auth/authenticate", login_request(*client_.access().login)));
  const ApiClient::Reply reply = co_await calling;
  if (reply.status == 0) co_return false;
  token_ = text_in(reply.body, "token");
  // So that the members can be given their file before etcd asks for it.
  if (!token_.empty() || text_in(reply.body, "message").ends_with("authentication is not enabled")) co_return true;
  client_.blame({etcd_complaint_in(reply.body).text});
  co_return false;
}

// A token runs out when it has not been used for a while, and a call with it is then not carried out.
base::Task<Store::Outcome> EtcdStore::call(const char* path, std::string body, const Reader& read) {
  ApiClient::Reply reply;
  for (int tries = 0; tries < 2; ++tries) {
    const bool is_logged_in = co_await log_in();
    if (!is_logged_in) co_return Outcome::unknown;
    const std::string used = token_;
    auto calling = client_.call(request_for(path, body));
    reply = co_await calling;
    if (reply.status != kUnauthorized || !client_.access().login) break;
    if (token_ == used) token_.clear();
  }
  if (reply.status == 0) co_return Outcome::unknown;
  if (reply.body.find("lease not found") != std::string::npos) co_return Outcome::refused;
  try {
    read(Json::parse(reply.body));
    co_return Outcome::done;
  } catch (const std::exception&) {  // the complaint says so
  }
  client_.blame(etcd_complaint_in(reply.body));
  co_return Outcome::unknown;
}

base::Task<std::optional<Store::Entry>> EtcdStore::read(std::string key) {
  std::optional<Entry> found;
  const Reader take = [&](const Json& reply) {
    expect_header(reply);
    found = reply.contains("kvs")
                ? Entry{from_base64(reply["kvs"].at(0).value("value", "")), reply["kvs"][0].at("mod_revision")}
                : Entry();
  };
  auto calling = call("/v3/kv/range", with_field("key", to_base64(key)), take);
  co_await calling;
  co_return found;
}

base::Task<std::optional<Store::Entry>> EtcdStore::read_view() {
  auto reading = read(prefix_ + "view");
  std::optional<Entry> found = co_await reading;
  if (!found || !found->revision.empty()) co_return found;
  auto reading_earlier = read(prefix_ + "agreed/view");
  found = co_await reading_earlier;
  if (found) found->revision.clear();
  co_return found;
}

base::Task<Store::Outcome> EtcdStore::write_view(Entry entry) {
  bool has_succeeded = false;
  const Reader take = [&](const Json& reply) {
    expect_header(reply);
    has_succeeded = reply.value("succeeded", false);
  };
  auto calling = call("/v3/kv/txn", swap_request(prefix_ + "view", entry), take);
  const Outcome outcome = co_await calling;
  co_return outcome == Outcome::done && !has_succeeded ? Outcome::refused : outcome;
}

base::Task<> EtcdStore::watch_view(const std::function<void()>& on_change) {
  const std::function<bool(std::string_view)> on_line = [&](std::string_view line) {
    const bool goes_on = line.starts_with("{\"result\"") && line.find("\"canceled\":true") == std::string_view::npos;
    if (goes_on) on_change();
    return goes_on;
  };
  auto stream = client_.stream(request_for("/v3/watch", watch_request(prefix_ + "view")), on_line);
  co_await stream;
}

// A report that has not changed costs etcd no revision.
base::Task<bool> EtcdStore::keep_report(uint64_t member, std::string report) {
  if (!lease_.empty()) {
    const Reader take = [this](const Json& reply) {
      if (!reply.at("result").contains("TTL")) lease_.clear();
    };
    auto renewing = call("/v3/lease/keepalive", with_field("ID", lease_), take);
    const Outcome outcome = co_await renewing;
    if (outcome == Outcome::unknown) co_return false;
    if (outcome == Outcome::refused) lease_.clear();
  }
  if (lease_.empty()) {
    report_.clear();
    const Reader take = [this](const Json& reply) { lease_ = reply.at("ID"); };
    auto granting =
        call("/v3/lease/grant",
             with_field("TTL", std::to_string(std::chrono::ceil<std::chrono::seconds>(length_).count())), take);
    co_await granting;
  }
  if (lease_.empty() || report == report_) co_return !lease_.empty();
  report_.clear();
  const Reader take = expect_header;
  auto putting =
      call("/v3/kv/put", put_request(fmt::format("{}members/{:016x}", prefix_, member), report, lease_), take);
  const Outcome outcome = co_await putting;
  if (outcome == Outcome::done) report_ = std::move(report);
  co_return outcome == Outcome::done;
}

base::Task<> EtcdStore::drop_report(uint64_t /*member*/) {
  const Reader take = expect_header;
  auto revoking = call("/v3/lease/revoke", with_field("ID", std::exchange(lease_, "")), take);
  co_await revoking;
}

base::Task<std::optional<std::vector<std::string>>> EtcdStore::list_reports() {
  std::optional<std::vector<std::string>> found;
  const Reader take = [&](const Json& reply) {
    expect_header(reply);
    std::vector<std::string> reports;
    for (const Json& pair : reply.value("kvs", Json::array())) reports.push_back(from_base64(pair.value("value", "")));
    found = std::move(reports);
  };
  auto calling = call("/v3/kv/range", range_under(prefix_ + "members/"), take);
  co_await calling;
  co_return found;
}

}  // namespace ketamux::fleet
