#include "proxy/fleet/stores/api_client.h"

#include <fmt/core.h>
#include <nettle/base64.h>

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::fleet {

std::string to_base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data()));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  size_t size = 0;
  base64_decode_ctx context{};
  base64_decode_init(&context);
  base64_decode_update(&context, &size, reinterpret_cast<uint8_t*>(bytes.data()), text.size(), text.data());
  bytes.resize(size);
  return bytes;
}

ApiClient::ApiClient(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, std::string name,
                     std::vector<conf::Address> servers, const conf::Fleet& settings)
    : loop_(loop),
      memory_(memory),
      resolver_(resolver),
      name_(std::move(name)),
      servers_(std::move(servers)),
      access_(settings.access),
      patience_(std::max<net::Duration>(settings.lease / 4, std::chrono::milliseconds(500))) {}

base::Task<ApiClient::Reply> ApiClient::call(Request request) {
  const size_t turn = turn_;
  net::Alarm deadline(loop_, patience_);
  const bool was_idle = !idle_.empty();
  net::HttpConnection connection;
  if (was_idle) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  } else {
    connection = co_await connect(deadline);
  }
  if (!connection) co_return Reply();
  net::HttpCall call(loop_, std::move(connection), with_host(request));
  while (!call.has_ended() && !deadline.is_raised()) {
    call.progress().lower();
    co_await first_of(call.progress(), deadline);
  }
  // Servers and balancers close idle connections. No call does harm if it runs twice.
  if (call.status() == 0 && call.has_ended() && was_idle) {
    idle_.clear();
    auto again = this->call(std::move(request));
    co_return co_await again;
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
  trouble_.clear();
  Reply reply{call.status(), std::move(call.body()), call.headers()};
  co_return reply;
}

base::Task<ApiClient::Reply> ApiClient::stream(Request request, const std::function<bool(std::string_view)>& on_line) {
  net::Alarm deadline(loop_, patience_);
  net::HttpConnection connection = co_await connect(deadline);
  if (!connection) co_return Reply();
  const size_t turn = turn_;
  net::HttpCall call(loop_, std::move(connection), with_host(std::move(request)));
  // A stream that has died is silent, so it is given up with its server.
  while (!call.has_ended() && turn == turn_) {
    call.progress().lower();
    co_await first_of(call.progress(), has_turned_);
    if (call.status() >= HTTP_BADREQUEST) {
      Reply refusal{call.status(), std::move(call.body()), call.headers()};
      co_return refusal;
    }
    for (size_t end = 0; (end = call.body().find('\n')) != std::string::npos; call.body().erase(0, end + 1)) {
      if (!on_line(std::string_view(call.body()).substr(0, end))) co_return Reply();
    }
  }
  co_return Reply();
}

base::Task<net::HttpConnection> ApiClient::connect(base::Signal& deadline) {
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

ApiClient::Request ApiClient::with_host(Request request) const {
  request.headers.emplace_back("Host", server().text());
  return request;
}

net::HttpConnection ApiClient::dial(const net::Endpoint& endpoint) {
  const auto& tls = access_.context;
  return make_http_connection(loop_, endpoint,
                              tls ? tls->connect(access_.certified_name(server().host), endpoint.text()) : nullptr);
}

// A member tries again many times in a lease, so a refusal that is not repeated is over.
void ApiClient::blame(const Complaint& complaint) {
  if (!complaint.is_of_cluster) return fail(turn_, complaint.text);
  refusal_ = fmt::format("{} at {}: {}", name_, server().text(), complaint.text);
  refusal_stands_until_ = loop_.now() + 2 * patience_;
}

void ApiClient::fail(size_t turn, std::string_view why) {
  if (turn != turn_) return;
  trouble_ = fmt::format("{} at {}: {}", name_, server().text(), why);
  ++turn_;
  idle_.clear();
  has_turned_.pulse();
}

}  // namespace ketamux::fleet
