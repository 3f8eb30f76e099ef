#include "proxy/etcd/gateway.h"

#include <fmt/core.h>

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::etcd {

Gateway::Gateway(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings)
    : loop_(loop),
      memory_(memory),
      resolver_(resolver),
      servers_(settings.etcd),
      patience_(std::max<net::Duration>(settings.lease / 4, std::chrono::milliseconds(500))) {}

base::Task<std::optional<std::string>> Gateway::post(std::string path, std::string body) {
  const size_t turn = turn_;
  net::Alarm deadline(loop_, patience_);
  net::HttpConnection connection = co_await connect(deadline);
  if (!connection) co_return std::nullopt;
  net::HttpCall call(loop_, std::move(connection), request_for(std::move(path), std::move(body)));
  while (!call.has_ended() && !deadline.is_raised()) {
    call.progress().lower();
    co_await first_of(call.progress(), deadline);
  }
  if (call.status() == 0) {
    fail(turn, call.has_ended() ? "the connection failed" : "no reply in time");
    co_return std::nullopt;
  }
  if (turn == turn_) idle_.push_back(call.take_connection());
  trouble_.clear();
  co_return std::move(call.body());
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
  if (const auto literal = net::Endpoint::literal(server().host, server().port))
    co_return make_http_connection(loop_, *literal);
  net::Resolution found{.error = "no answer from DNS"};
  base::Signal is_resolved(loop_);
  const base::Alive alive;
  resolver_.resolve(server().host, server().port, alive.guard([&](net::Resolution resolution) {
    found = std::move(resolution);
    is_resolved.raise();
  }));
  co_await first_of(is_resolved, deadline);
  if (!found.endpoints.empty())
    co_return make_http_connection(loop_, found.endpoints[turn / servers_.size() % found.endpoints.size()]);
  fail(turn, found.error);
  co_return nullptr;
}

// A server that is cut off from its cluster is to say so, and not keep a stream open with no news.
net::HttpCall::Request Gateway::request_for(std::string path, std::string body) const {
  return {std::move(path),
          {{"Host", server().text()}, {"Content-Type", "application/json"}, {"Grpc-Metadata-hasleader", "true"}},
          std::move(body)};
}

void Gateway::fail(size_t turn, std::string_view why) {
  if (turn != turn_) return;
  trouble_ = fmt::format("etcd at {}: {}", server().text(), why);
  ++turn_;
  idle_.clear();
  has_turned_.pulse();
}

}  // namespace ketamux::etcd
