#include "proxy/fleet/etcd/gateway.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"
#include "proxy/security/users.h"

namespace ketamux::etcd {
namespace {

using Json = nlohmann::json;

constexpr int kUnauthorized = 401;

std::string login_request(const security::Login& login) {
  return Json{{"name", login.user}, {"password", login.password}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string text_in(const std::string& body, const char* field) {
  const Json reply = Json::parse(body, nullptr, false);
  return reply.contains(field) && reply[field].is_string() ? reply[field].get<std::string>() : "";
}

}  // namespace

Gateway::Gateway(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings)
    : loop_(loop),
      memory_(memory),
      resolver_(resolver),
      servers_(settings.etcd),
      access_(settings.access),
      patience_(std::max<net::Duration>(settings.lease / 4, std::chrono::milliseconds(500))) {}

// A token runs out when it has not been used for a while, and a call with it is then not carried out.
base::Task<std::optional<std::string>> Gateway::post(std::string path, std::string body) {
  Reply reply;
  for (int tries = 0; tries < 2; ++tries) {
    const bool is_logged_in = co_await log_in();
    if (!is_logged_in) co_return std::nullopt;
    const std::string used = token_;
    reply = co_await exchange(path, body);
    if (reply.status != kUnauthorized || !access_.login) break;
    if (token_ == used) token_.clear();
  }
  if (reply.status == 0) co_return std::nullopt;
  trouble_.clear();
  co_return std::move(reply.body);
}

base::Task<bool> Gateway::log_in() {
  if (!access_.login || !token_.empty()) co_return true;
  const size_t turn = turn_;
  const Reply reply = co_await exchange("/v3/auth/authenticate", login_request(*access_.login));
  if (reply.status == 0) co_return false;
  token_ = text_in(reply.body, "token");
  // So that the members can be given their file before etcd asks for it.
  if (!token_.empty() || text_in(reply.body, "message").ends_with("authentication is not enabled")) co_return true;
  fail(turn, complaint_in(reply.body).text);
  co_return false;
}

base::Task<Gateway::Reply> Gateway::exchange(std::string path, std::string body) {
  const size_t turn = turn_;
  net::Alarm deadline(loop_, patience_);
  net::HttpConnection connection = co_await connect(deadline);
  if (!connection) co_return Reply();
  net::HttpCall call(loop_, std::move(connection), request_for(std::move(path), std::move(body)));
  while (!call.has_ended() && !deadline.is_raised()) {
    call.progress().lower();
    co_await first_of(call.progress(), deadline);
  }
  if (call.status() == 0) {
    std::string why = call.has_ended() ? "the connection failed" : "no reply in time";
    if (call.has_ended() && !has_ever_answered_)
      why += access_.context ? "; if it runs without TLS, write http://" : "; if it runs with TLS, write https://";
    fail(turn, call.tls_trouble().empty() ? why : "no TLS: " + call.tls_trouble());
    co_return Reply();
  }
  has_ever_answered_ = true;
  if (turn == turn_) idle_.push_back(call.take_connection());
  Reply reply{call.status(), std::move(call.body())};
  co_return reply;
}

base::Task<> Gateway::stream(std::string path, std::string body, const std::function<bool(std::string_view)>& on_line) {
  net::Alarm deadline(loop_, patience_);
  net::HttpConnection connection = co_await connect(deadline);
  if (!connection) co_return;
  const size_t turn = turn_;
  net::HttpCall call(loop_, std::move(connection), request_for(std::move(path), std::move(body)));
  // A stream that has died is silent, so it is given up with its server.
  while (!call.has_ended() && turn == turn_) {
    call.progress().lower();
    co_await first_of(call.progress(), has_turned_);
    for (size_t end = 0; (end = call.body().find('\n')) != std::string::npos; call.body().erase(0, end + 1)) {
      if (!on_line(std::string_view(call.body()).substr(0, end))) co_return;
    }
  }
}

base::Task<net::HttpConnection> Gateway::connect(base::Signal& deadline) {
  if (!idle_.empty()) {
    net::HttpConnection connection = std::move(idle_.back());
    idle_.pop_back();
    co_return connection;
  }
  const size_t turn = turn_;
  if (const auto literal = net::Endpoint::literal(server().host, server().port)) co_return dial(*literal);
  net::Resolution found{.error = "no answer from DNS"};
  base::Signal is_resolved(loop_);
  const base::Alive alive;
  resolver_.resolve(server().host, server().port, alive.guard([&](net::Resolution resolution) {
    found = std::move(resolution);
    is_resolved.raise();
  }));
  co_await first_of(is_resolved, deadline);
  if (!found.endpoints.empty()) co_return dial(found.endpoints[turn / servers_.size() % found.endpoints.size()]);
  fail(turn, found.error);
  co_return nullptr;
}

net::HttpConnection Gateway::dial(const net::Endpoint& endpoint) {
  const auto& tls = access_.context;
  return make_http_connection(loop_, endpoint,
                              tls ? tls->connect(access_.certified_name(server().host), endpoint.text()) : nullptr);
}

// A server that is cut off from its cluster is to say so, and not keep a stream open with no news.
net::HttpCall::Request Gateway::request_for(std::string path, std::string body) const {
  net::HttpCall::Request request{
      std::move(path),
      {{"Host", server().text()}, {"Content-Type", "application/json"}, {"Grpc-Metadata-hasleader", "true"}},
      std::move(body)};
  if (!token_.empty()) request.headers.emplace_back("Authorization", token_);
  return request;
}

// A member tries again many times in a lease, so a refusal that is not repeated is over.
void Gateway::blame(const Complaint& complaint) {
  if (!complaint.is_of_cluster) return fail(turn_, complaint.text);
  refusal_ = fmt::format("etcd at {}: {}", server().text(), complaint.text);
  refusal_stands_until_ = loop_.now() + 2 * patience_;
}

base::Task<> Gateway::pause() {
  net::Alarm alarm(loop_, patience_);
  co_await alarm.wait();
}

void Gateway::fail(size_t turn, std::string_view why) {
  if (turn != turn_) return;
  trouble_ = fmt::format("etcd at {}: {}", server().text(), why);
  ++turn_;
  idle_.clear();
  token_.clear();
  has_turned_.pulse();
}

}  // namespace ketamux::etcd
