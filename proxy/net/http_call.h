// One request to an HTTP server, whose reply can be read as it arrives. Destroying it abandons it.
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include <map>

#include "proxy/base/signal.h"
#include "proxy/net/http_stream.h"

namespace ketamux::net {

using HttpConnection = std::unique_ptr<evhttp_connection, FreeWith<evhttp_connection_free>>;

// It connects with its first call, and again whenever it has to. `ssl` is null for no TLS.
inline HttpConnection make_http_connection(EventLoop& loop, const Endpoint& server, security::Ssl ssl) {
  constexpr ev_ssize_t kMostHeaderBytes = 64 << 10;
  constexpr ev_ssize_t kMostBodyBytes = 64 << 20;
  // The caller has the deadline, and a stream may be silent for long.
  constexpr int kLongestSilenceSeconds = 3600;
  const auto [host, port] = server.host_and_port();
  HttpConnection connection(evhttp_connection_base_bufferevent_new(
      loop.base(), nullptr, make_http_stream(loop, std::move(ssl)), host.c_str(), port));
  evhttp_connection_set_timeout(connection.get(), kLongestSilenceSeconds);
  evhttp_connection_set_max_headers_size(connection.get(), kMostHeaderBytes);
  evhttp_connection_set_max_body_size(connection.get(), kMostBodyBytes);
  return connection;
}

class HttpCall {
 public:
  struct Request {
    std::string path;
    std::vector<std::pair<const char*, std::string>> headers;
    std::string body;
    evhttp_cmd_type method = EVHTTP_REQ_POST;
  };

  HttpCall(EventLoop& loop, HttpConnection connection, const Request& request)
      : progress_(loop), connection_(std::move(connection)) {
    const auto on_end = [](evhttp_request* ended, void* self) {
      auto& call = *static_cast<HttpCall*>(self);
      call.has_ended_ = true;
      call.status_ = ended != nullptr ? evhttp_request_get_response_code(ended) : 0;
      if (call.status_ != 0) call.take_headers(ended);
      if (call.status_ == 0)
        call.tls_trouble_ = tls_trouble_of(evhttp_connection_get_bufferevent(call.connection_.get()));
      call.progress_.raise();
    };
    evhttp_request* const made = evhttp_request_new(on_end, this);
    evhttp_request_set_chunked_cb(
        made, [](evhttp_request* reading, void* self) { static_cast<HttpCall*>(self)->take_bytes(reading); });
    for (const auto& [name, value] : request.headers)
      evhttp_add_header(evhttp_request_get_output_headers(made), name, value.c_str());
    evbuffer_add(evhttp_request_get_output_buffer(made), request.body.data(), request.body.size());
    if (evhttp_make_request(connection_.get(), made, request.method, request.path.c_str()) != 0) on_end(nullptr, this);
  }
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;

  // Raised by more of the body, and by the end.
  base::Signal& progress() { return progress_; }
  // As far as it has come. The reader may take from its front.
  std::string& body() { return body_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // Once it has ended. 0 if there was no whole reply.
  [[nodiscard]] int status() const { return status_; }
  // With their names in lower case.
  [[nodiscard]] const std::map<std::string, std::string>& headers() const { return headers_; }
  // If there was none, and TLS was the cause.
  [[nodiscard]] const std::string& tls_trouble() const { return tls_trouble_; }
  HttpConnection take_connection() { return std::move(connection_); }

 private:
  void take_headers(evhttp_request* request) {
    for (const evkeyval* header = evhttp_request_get_input_headers(request)->tqh_first; header != nullptr;
         header = header->next.tqe_next) {
      std::string name = header->key;
      std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
      headers_[name] = header->value;
    }
  }
  void take_bytes(evhttp_request* request) {
    evbuffer* const input = evhttp_request_get_input_buffer(request);
    const size_t before = body_.size();
    body_.resize(before + evbuffer_get_length(input));
    evbuffer_remove(input, body_.data() + before, body_.size() - before);
    progress_.raise();
  }

  base::Signal progress_;
  std::string body_;
  std::map<std::string, std::string> headers_;
  std::string tls_trouble_;
  bool has_ended_ = false;
  int status_ = 0;
  HttpConnection connection_;
};

}  // namespace ketamux::net
