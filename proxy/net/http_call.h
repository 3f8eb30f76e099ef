// One POST to an HTTP server, whose reply can be read as it arrives. Destroying it abandons it.
#pragma once

#include <event2/http.h>

#include "proxy/base/signal.h"
#include "proxy/net/http_stream.h"

namespace ketamux::net {

using HttpConnection = std::unique_ptr<evhttp_connection, FreeWith<evhttp_connection_free>>;

// It connects with its first call, and again whenever it has to. `ssl` is null for no TLS.
HttpConnection make_http_connection(EventLoop& loop, const Endpoint& server, security::Ssl ssl);

class HttpCall {
 public:
  struct Request {
    std::string path;
    std::vector<std::pair<const char*, std::string>> headers;
    std::string body;
  };

  HttpCall(EventLoop& loop, HttpConnection connection, const Request& request);
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;
  ~HttpCall() = default;

  // Raised by more of the body, and by the end.
  base::Signal& progress() { return progress_; }
  // As far as it has come. The reader may take from its front.
  std::string& body() { return body_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // Once it has ended. 0 if there was no whole reply.
  [[nodiscard]] int status() const { return status_; }
  // If so, and TLS was the cause.
  [[nodiscard]] const std::string& tls_trouble() const { return tls_trouble_; }
  HttpConnection take_connection() { return std::move(connection_); }

 private:
  void take_bytes(evhttp_request* request);

  base::Signal progress_;
  std::string body_;
  std::string tls_trouble_;
  bool has_ended_ = false;
  int status_ = 0;
  HttpConnection connection_;
};

}  // namespace ketamux::net
