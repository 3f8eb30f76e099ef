// HTTP on libevent, with bounds on what a peer can make it hold.
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>

#include <deque>

#include "proxy/net/event_loop.h"
#include "proxy/net/listening_socket.h"
#include "proxy/security/tls_context.h"

namespace ketamux::admin {

constexpr const char* kJsonType = "application/json";
constexpr const char* kLinesType = "application/x-ndjson";

struct Response {
  int status;
  std::string body;
  const char* type = "text/plain; charset=utf-8";
  std::vector<std::pair<const char*, const char*>> headers;
};

// Many requests can be answered with it, and its body is not copied.
using SharedResponse = std::shared_ptr<const Response>;

// Valid until it is answered, which may be in a later turn.
class HttpRequest {
 public:
  explicit HttpRequest(evhttp_request* request) : request_(request) {}

  [[nodiscard]] bool is_get() const { return evhttp_request_get_command(request_) == EVHTTP_REQ_GET; }
  [[nodiscard]] bool is_post() const { return evhttp_request_get_command(request_) == EVHTTP_REQ_POST; }
  // Each decoded.
  [[nodiscard]] std::vector<std::string> path_segments() const;
  [[nodiscard]] std::optional<std::string> parameter(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> header(const char* name) const;
  [[nodiscard]] bool is_head() const { return evhttp_request_get_command(request_) == EVHTTP_REQ_HEAD; }
  [[nodiscard]] std::string peer() const;
  void answer(Response response) const { answer(std::make_shared<const Response>(std::move(response))); }
  void answer(const SharedResponse& response) const;

  // In place of answer(): a body with no end in sight. The request is valid until end_stream().
  void begin_stream(const char* type) const;
  void stream(std::string_view bytes) const;
  // What the peer has not yet taken, or nothing if it has gone.
  [[nodiscard]] std::optional<size_t> bytes_unsent() const;
  void end_stream() const { evhttp_send_reply_end(request_); }

 private:
  void add_headers(const char* type) const;

  evhttp_request* request_;
};

class HttpServer {
 public:
  using Handler = std::function<void(const HttpRequest&)>;

  HttpServer(net::EventLoop& loop, Handler handler);

  // In place of the socket before; null stops accepting.
  void listen_on(std::shared_ptr<net::ListeningSocket> socket);
  // For new connections; null for none.
  void set_tls(std::shared_ptr<const security::TlsContext> tls) { tls_ = std::move(tls); }

 private:
  bufferevent* make_connection();
  void drop_closed();

  net::EventLoop& loop_;
  Handler handler_;
  std::shared_ptr<net::ListeningSocket> socket_;
  std::shared_ptr<const security::TlsContext> tls_;
  std::deque<std::unique_ptr<bufferevent, net::FreeWith<bufferevent_decref>>> connections_;
  std::unique_ptr<evhttp, net::FreeWith<evhttp_free>> http_;
  evhttp_bound_socket* bound_ = nullptr;
  std::unique_ptr<net::Timer> resume_;
};

}  // namespace ketamux::admin
