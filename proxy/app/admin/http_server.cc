#include "proxy/app/admin/http_server.h"

#include <event2/buffer.h>
#include <event2/listener.h>

#include <cstdlib>

#include "proxy/base/log.h"
#include "proxy/net/event_socket.h"
#include "proxy/net/http_stream.h"

namespace ketamux::admin {
namespace {

constexpr ev_ssize_t kMostHeaderBytes = 32 << 10;  // half of it for the longest token
constexpr ev_ssize_t kMostBodyBytes = 16 << 10;
constexpr timeval kLongestIdle{10, 0};
constexpr timeval kLongestStall{60, 0};  // of one who reads a reply
constexpr size_t kMostConnections = 24;

std::vector<std::string> split(const char* text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : std::string_view(text == nullptr ? "" : text)) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string decode(const std::string& text, bool plus_is_space) {
  size_t size = 0;
  const std::unique_ptr<char, net::FreeWith<std::free>> bytes(
      evhttp_uridecode(text.c_str(), plus_is_space ? 1 : 0, &size));
  return {bytes.get(), size};
}

bool is_closed(bufferevent* connection) {
  void* owner = nullptr;
  bufferevent_getcb(connection, nullptr, nullptr, nullptr, &owner);
  return owner == nullptr;
}

// Null for no limit. The request has no connection if its client has left.
void limit_silence(evhttp_request* request, const timeval* longest) {
  if (evhttp_connection* const connection = evhttp_request_get_connection(request))
    bufferevent_set_timeouts(evhttp_connection_get_bufferevent(connection), longest, &kLongestStall);
}

// A client sends nothing while it waits or reads, and libevent would take that for idleness.
void allow_silence_until_answered(evhttp_request* request) {
  limit_silence(request, nullptr);
  evhttp_request_set_on_complete_cb(
      request, [](evhttp_request* answered, void*) { limit_silence(answered, &kLongestIdle); }, nullptr);
}

// libevent gives this callback no argument of ours. Out of descriptors, the connection would wake the loop without end.
void rest_after_error(evconnlistener* listener, void* /*http*/) { evconnlistener_disable(listener); }

}  // namespace

std::vector<std::string> HttpRequest::path_segments() const {
  std::vector<std::string> segments = split(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request_)), '/');
  if (segments.size() > 1) segments.erase(segments.begin());
  for (std::string& segment : segments) segment = decode(segment, false);
  return segments;
}

// evhttp's own query parser ends a value at a NUL, which a key may hold.
std::optional<std::string> HttpRequest::parameter(std::string_view name) const {
  for (const std::string& pair : split(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request_)), '&')) {
    if (pair.starts_with(std::string(name) + '=')) return decode(pair.substr(name.size() + 1), true);
  }
  return std::nullopt;
}

std::optional<std::string_view> HttpRequest::header(const char* name) const {
  const char* const value = evhttp_find_header(evhttp_request_get_input_headers(request_), name);
  return value == nullptr ? std::nullopt : std::optional<std::string_view>(value);
}

std::string HttpRequest::peer() const {
  return net::peer_of(bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request_))));
}

void HttpRequest::begin_stream(const char* type) const {
  add_headers(type);
  evhttp_add_header(evhttp_request_get_output_headers(request_), "Connection", "close");
  evhttp_send_reply_start(request_, HTTP_OK, nullptr);
}

void HttpRequest::stream(std::string_view bytes) const {
  const std::unique_ptr<evbuffer, net::FreeWith<evbuffer_free>> chunk(evbuffer_new());
  evbuffer_add(chunk.get(), bytes.data(), bytes.size());
  evhttp_send_reply_chunk(request_, chunk.get());
}

std::optional<size_t> HttpRequest::bytes_unsent() const {
  evhttp_connection* const connection = evhttp_request_get_connection(request_);
  if (connection == nullptr) return std::nullopt;
  return evbuffer_get_length(bufferevent_get_output(evhttp_connection_get_bufferevent(connection)));
}

void HttpRequest::add_headers(const char* type) const {
  evkeyvalq* const headers = evhttp_request_get_output_headers(request_);
  evhttp_add_header(headers, "Content-Type", type);
  evhttp_add_header(headers, "Cache-Control", "no-store");
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  evhttp_add_header(headers, "Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'");
}

void HttpRequest::answer(const SharedResponse& response) const {
  add_headers(response->type);
  for (const auto& [name, value] : response->headers)
    evhttp_add_header(evhttp_request_get_output_headers(request_), name, value);
  if (!is_head()) {
    const auto release = [](const void*, size_t, void* owner) { delete static_cast<SharedResponse*>(owner); };
    evbuffer_add_reference(evhttp_request_get_output_buffer(request_), response->body.data(), response->body.size(),
                           release, new SharedResponse(response));
  }
  evhttp_send_reply(request_, response->status, nullptr, nullptr);
}

HttpServer::HttpServer(net::EventLoop& loop, Handler handler)
    : loop_(loop), handler_(std::move(handler)), http_(evhttp_new(loop.base())), resume_(loop.make_timer([this] {
        if (bound_ != nullptr) evconnlistener_enable(evhttp_bound_socket_get_listener(bound_));
        drop_closed();
        resume_->start(std::chrono::milliseconds(250));
      })) {
  evhttp_set_max_headers_size(http_.get(), kMostHeaderBytes);
  evhttp_set_max_body_size(http_.get(), kMostBodyBytes);
  evhttp_set_timeout_tv(http_.get(), &kLongestIdle);
  evhttp_set_bevcb(
      http_.get(), [](event_base*, void* self) { return static_cast<HttpServer*>(self)->make_connection(); }, this);
  evhttp_set_gencb(
      http_.get(),
      [](evhttp_request* request, void* self) {
        allow_silence_until_answered(request);
        static_cast<HttpServer*>(self)->handler_(HttpRequest(request));
      },
      this);
  resume_->start({});
}

void HttpServer::listen_on(std::shared_ptr<net::ListeningSocket> socket) {
  if (socket == socket_) return;
  if (bound_ != nullptr) evhttp_del_accept_socket(http_.get(), std::exchange(bound_, nullptr));
  socket_ = std::move(socket);
  if (!socket_) return;
  evconnlistener* const listener =
      evconnlistener_new(loop_.base(), nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, socket_->fd());
  evconnlistener_set_error_cb(listener, rest_after_error);
  bound_ = evhttp_bind_listener(http_.get(), listener);
}

void HttpServer::drop_closed() {
  std::erase_if(connections_, [](const auto& connection) {
    if (!is_closed(connection.get())) return false;
    static log::ThrottleByCause failures;
    const std::string why = net::tls_trouble_of(connection.get());
    if (!why.empty()) failures.of(why).warn("no TLS with a client of the admin port: {}", why);
    return true;
  });
}

// The oldest connection makes way, so that peers who trickle cannot lock a probe out.
bufferevent* HttpServer::make_connection() {
  drop_closed();
  if (connections_.size() == kMostConnections) {
    shutdown(bufferevent_getfd(connections_.front().get()), SHUT_RDWR);
    connections_.pop_front();
  }
  bufferevent* const connection = net::make_http_stream(loop_, tls_ ? tls_->accept() : nullptr);
  bufferevent_setwatermark(connection, EV_READ, 0, 2 * (kMostHeaderBytes + kMostBodyBytes));
  bufferevent_incref(connection);
  connections_.emplace_back(connection);
  return connection;
}

}  // namespace ketamux::admin
