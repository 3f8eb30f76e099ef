// One blocking connection of the load generator, plain or with TLS. Any failure ends the program.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

namespace bench {

[[noreturn]] inline void fail(const std::string& why) {
  std::fprintf(stderr, "loadgen: %s\n", why.c_str());
  std::exit(1);
}

inline int dial(const sockaddr_in& to) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  if (connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0) fail("cannot connect");
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  timeval patience{5, 0};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return fd;
}

// With TLS, it resumes the last session that it has had, as a client with a pool of connections would.
class Connection {
 public:
  static void use_tls() {
    context_ = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_session_cache_mode(context_, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context_, [](SSL* /*ssl*/, SSL_SESSION* session) {
      SSL_SESSION_free(std::exchange(session_, SSL_SESSION_dup(session)));
      return 0;
    });
    SSL_CTX_clear_mode(context_, SSL_MODE_AUTO_RETRY);
  }

  static void log_in_as(std::string user) { user_ = std::move(user); }

  explicit Connection(const sockaddr_in& to) : fd_(dial(to)), ssl_(context_ != nullptr ? SSL_new(context_) : nullptr) {
    if (ssl_ != nullptr) shake_hands();
    if (!user_.empty()) log_in();
  }
  ~Connection() {
    if (ssl_ != nullptr) SSL_shutdown(ssl_);
    SSL_free(ssl_);
    close(fd_);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] int fd() const { return fd_; }
  void send_all(const std::string& bytes) const {
    const ssize_t sent = ssl_ != nullptr ? SSL_write(ssl_, bytes.data(), static_cast<int>(bytes.size()))
                                         : send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent != ssize_t(bytes.size())) fail("send failed");
  }
  // It may add nothing, as when a session's ticket has come.
  void receive(std::string& into) const {
    static std::array<char, 1 << 18> chunk;
    const ssize_t got =
        ssl_ != nullptr ? SSL_read(ssl_, chunk.data(), chunk.size()) : recv(fd_, chunk.data(), chunk.size(), 0);
    if (got > 0) {
      into.append(chunk.data(), got);
    } else if (ssl_ == nullptr || SSL_get_error(ssl_, static_cast<int>(got)) != SSL_ERROR_WANT_READ) {
      fail("connection closed");
    }
  }

 private:
  void shake_hands() {
    SSL_set_fd(ssl_, fd_);
    if (session_ != nullptr) {
      SSL_SESSION* const copy = SSL_SESSION_dup(session_);
      SSL_set_session(ssl_, copy);
      SSL_SESSION_free(copy);
    }
    if (SSL_connect(ssl_) != 1) fail("no TLS");
  }
  void log_in() const {
    send_all("set login 0 0 " + std::to_string(2 * user_.size() + 1) + "\r\n" + user_ + " " + user_ + "\r\n");
    std::string reply;
    while (!reply.ends_with('\n')) receive(reply);
    if (reply != "STORED\r\n") fail("the login is refused: " + reply);
  }

  static inline std::string user_;
  static inline SSL_CTX* context_ = nullptr;
  static inline SSL_SESSION* session_ = nullptr;

  int fd_;
  SSL* ssl_;
};

}  // namespace bench
