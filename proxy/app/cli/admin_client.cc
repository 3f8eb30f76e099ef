// This reads the reply itself, because libevent 2.1's HTTP client cannot connect to a Unix socket.
#include "proxy/app/cli/admin_client.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <fmt/core.h>
#include <netdb.h>

#include <csignal>
#include <cstring>

#include "conf/credentials.h"
#include "conf/files.h"
#include "conf/values.h"
#include "proxy/net/http_stream.h"

namespace ketamux::cli {
namespace {

using CString = std::unique_ptr<char, net::FreeWith<std::free>>;

// A connection whose calls block. They throw Broken when it has ended.
class BlockingStream {
 public:
  struct Broken : std::runtime_error {
    using runtime_error::runtime_error;
  };

  BlockingStream(const net::Endpoint& server, security::Ssl ssl) : stream_(make_http_stream(loop_, std::move(ssl))) {
    const auto on_event = [](bufferevent* stream, short what, void* self) {
      static_cast<BlockingStream*>(self)->note(stream, what);
    };
    bufferevent_setcb(stream_.get(), nullptr, nullptr, on_event, this);
    const timeval time_to_connect{5, 0};
    bufferevent_set_timeouts(stream_.get(), &time_to_connect, &time_to_connect);
    if (bufferevent_socket_connect(stream_.get(), server.address(), static_cast<int>(server.size())) != 0)
      throw Broken(std::strerror(errno));
    while (!is_connected_) wait();
    bufferevent_set_timeouts(stream_.get(), nullptr, nullptr);  // a tap may be silent for long
    bufferevent_enable(stream_.get(), EV_READ);
  }

  void send(std::string_view bytes) { bufferevent_write(stream_.get(), bytes.data(), bytes.size()); }

  std::string line() {
    for (;; wait()) {
      if (const CString text{evbuffer_readln(input(), nullptr, EVBUFFER_EOL_CRLF)}) return text.get();
    }
  }

  std::string bytes(size_t count) {
    while (evbuffer_get_length(input()) < count) wait();
    std::string text(count, '\0');
    evbuffer_remove(input(), text.data(), count);
    return text;
  }

 private:
  evbuffer* input() { return bufferevent_get_input(stream_.get()); }

  void note(bufferevent* stream, short what) {
    const int error = errno;
    if (what == BEV_EVENT_CONNECTED) {
      is_connected_ = true;
    } else if ((what & BEV_EVENT_TIMEOUT) != 0) {
      trouble_ = "no connection in time";
    } else if (const std::string why = net::tls_trouble_of(stream); !why.empty()) {
      trouble_ = "no TLS: " + why;
    } else {
      trouble_ = (what & BEV_EVENT_ERROR) != 0 && error != 0 ? std::strerror(error) : "it closed the connection";
    }
  }

  void wait() {
    if (!trouble_.empty()) throw Broken(trouble_);
    event_base_loop(loop_.base(), EVLOOP_ONCE);
  }

  net::EventLoop loop_;
  std::unique_ptr<bufferevent, net::FreeWith<bufferevent_free>> stream_;
  bool is_connected_ = false;
  std::string trouble_;
};

std::unique_ptr<BlockingStream> connect_to(const conf::Address& address, const security::TlsContext* tls) {
  const auto dial = [&](const net::Endpoint& server) {
    return std::make_unique<BlockingStream>(server,
                                            tls != nullptr ? tls->connect(address.host, server.text()) : nullptr);
  };
  if (const auto literal = net::Endpoint::literal(address.host, address.port)) return dial(*literal);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    throw BlockingStream::Broken(gai_strerror(error));
  const std::unique_ptr<addrinfo, net::FreeWith<freeaddrinfo>> owner(found);
  for (;; found = found->ai_next) {
    try {
      return dial({found->ai_addr, found->ai_addrlen});
    } catch (const BlockingStream::Broken&) {
      if (found->ai_next == nullptr) throw;
    }
  }
}

std::unique_ptr<security::TlsContext> tls_context_for(const std::string& scheme, const std::string& ca_file) {
  if (scheme == "http") return nullptr;
  if (scheme != "https") throw std::runtime_error("--admin takes an address, perhaps after http:// or https://");
  security::TlsContext::Files files;
  const std::string label = "--ca " + conf::quote(ca_file);
  try {
    if (!ca_file.empty()) files.authorities = {label, conf::read_file(ca_file)};
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(label + ": " + error.what());
  }
  return std::make_unique<security::TlsContext>(security::TlsContext::Side::client, files);
}

std::string encoded(const std::string& text) {
  return CString(evhttp_uriencode(text.data(), std::ssize(text), 0)).get();
}

std::string request_for(const conf::Address& address, const AdminRequest& request, const std::string& token) {
  std::string target;
  for (const std::string& segment : request.path) target += '/' + encoded(segment);
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    if (!value.empty()) target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, encoded(value));
  }
  return fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: ketamux\r\nContent-Length: 0\r\n{}\r\n",
                     request.is_post ? "POST" : "GET", target, address.is_path() ? "localhost" : address.text(),
                     token.empty() ? "" : "Authorization: Bearer " + token + "\r\n");
}

// From after the status line. A body with no length comes in chunks.
void read_body(BlockingStream& stream, const std::function<void(std::string_view)>& take) {
  constexpr std::string_view kLength = "content-length:";
  std::optional<size_t> length;
  for (std::string header; !(header = conf::lower_case(stream.line())).empty();) {
    if (header.starts_with(kLength)) length = std::strtoul(header.c_str() + kLength.size(), nullptr, 10);
  }
  if (length) return take(stream.bytes(*length));
  while (const size_t size = std::strtoul(stream.line().c_str(), nullptr, 16)) {
    take(stream.bytes(size));
    stream.line();
  }
}

void ask_for_pieces(const AdminPort& port, const AdminRequest& asked,
                    const std::function<void(std::string_view)>& take) {
  const size_t scheme_end = port.address.find("://");
  const bool has_scheme = scheme_end != std::string::npos;
  std::string place = has_scheme ? port.address.substr(scheme_end + 3) : port.address;
  if (place.ends_with('/')) place.pop_back();
  const conf::Address address = conf::parse_address(place, conf::kAdminPort);
  const auto tls =
      tls_context_for(has_scheme ? conf::lower_case(port.address.substr(0, scheme_end)) : "http", port.ca_file);
  const std::string request = request_for(address, asked, conf::read_admin_token(port.token_file));

  int status = 0;
  std::string refusal;
  try {
    std::signal(SIGPIPE, SIG_IGN);
    const auto stream = connect_to(address, tls.get());
    stream->send(request);
    if (std::sscanf(stream->line().c_str(), "HTTP/1.%*c %3d", &status) != 1)
      throw BlockingStream::Broken("it does not speak HTTP");
    std::signal(SIGPIPE, SIG_DFL);  // so that `ketamux tap | head` ends
    read_body(*stream, [&](std::string_view piece) { status == HTTP_OK ? take(piece) : void(refusal += piece); });
  } catch (const BlockingStream::Broken& broken) {
    if (status == HTTP_OK) throw std::runtime_error("the proxy has closed the connection");
    if (status == 0) {
      throw std::runtime_error(fmt::format(
          "no answer from an admin port at {} ({}); give its address with --admin, after https:// if it has admin_tls",
          port.address, broken.what()));
    }
  }
  if (status == 401)
    throw std::runtime_error("the admin token is missing or wrong: set KETAMUX_ADMIN_TOKEN, or give --token-file");
  if (status != HTTP_OK)
    throw std::runtime_error(fmt::format("{} says: {}", port.address, refusal.substr(0, refusal.find('\n'))));
}

}  // namespace

std::string ask(const AdminPort& port, const AdminRequest& request) {
  std::string body;
  ask_for_pieces(port, request, [&](std::string_view piece) { body += piece; });
  return body;
}

void ask_for_lines(const AdminPort& port, const AdminRequest& request,
                   const std::function<void(std::string_view)>& take) {
  std::string rest;
  ask_for_pieces(port, request, [&](std::string_view piece) {
    rest += piece;
    size_t start = 0;
    for (size_t end = 0; (end = rest.find('\n', start)) != std::string::npos; start = end + 1)
      take(std::string_view(rest).substr(start, end - start));
    rest.erase(0, start);
    std::fflush(stdout);
  });
}

}  // namespace ketamux::cli
