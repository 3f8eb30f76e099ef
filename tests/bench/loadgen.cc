// A closed-loop memcached load generator that checks every reply. It talks to 127.0.0.1 only and stops by itself.
//
//   loadgen PORT SECONDS text|meta|binary CONNECTIONS DEPTH KEYS_PER_GET VALUE_BYTES SET_PERCENT KEYSPACE RECONNECTS
//   TLS
//
// It stores every key, prints a line, and waits for one. Then it runs, and prints one JSON object or exits with 1.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "tests/bench/workload.h"

namespace bench {
namespace {
using Clock = std::chrono::steady_clock;

[[noreturn]] void fail(const std::string& why) {
  std::fprintf(stderr, "loadgen: %s\n", why.c_str());
  std::exit(1);
}

int dial(int port) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  sockaddr_in to{};
  to.sin_family = AF_INET;
  to.sin_port = htons(static_cast<uint16_t>(port));
  to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (connect(fd, reinterpret_cast<sockaddr*>(&to), sizeof to) != 0) fail("cannot connect");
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

  explicit Connection(int port) : fd_(dial(port)), ssl_(context_ != nullptr ? SSL_new(context_) : nullptr) {
    if (ssl_ == nullptr) return;
    SSL_set_fd(ssl_, fd_);
    if (session_ != nullptr) {
      SSL_SESSION* const copy = SSL_SESSION_dup(session_);
      SSL_set_session(ssl_, copy);
      SSL_SESSION_free(copy);
    }
    if (SSL_connect(ssl_) != 1) fail("no TLS");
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
  static inline SSL_CTX* context_ = nullptr;
  static inline SSL_SESSION* session_ = nullptr;

  int fd_;
  SSL* ssl_;
};

void store_all(int port, const Workload& workload) {
  const Connection connection(port);
  for (const Item& item : workload.items) {
    Batch batch;
    std::string bytes;
    batch.add(item.set, bytes);
    connection.send_all(bytes);
    bytes.clear();
    for (int reads = 0; bytes.size() < batch.reply_bytes && reads < 10; ++reads) connection.receive(bytes);
    if (!workload.is_answered_by(batch, bytes)) fail("cannot store: " + bytes);
  }
}

class Clients {
 public:
  Clients(int port, size_t count, bool reconnects, Workload& workload)
      : port_(port), reconnects_(reconnects), workload_(workload), clients_(count) {
    for (Client& client : clients_) connect(client);
  }

  // Returns the microseconds that each batch took.
  std::vector<float> run_until(Clock::time_point stop) {
    std::vector<float> waits;
    for (Client& client : clients_) ask(client);
    for (size_t busy = clients_.size(); busy > 0;) {
      std::array<epoll_event, 256> events;
      const int ready = epoll_wait(poller_, events.data(), events.size(), 5000);
      if (ready == 0) fail("no complete reply in 5 s");
      for (int i = 0; i < ready; ++i) {
        Client& client = *static_cast<Client*>(events[i].data.ptr);
        if (!receive(client)) continue;
        const auto now = Clock::now();
        waits.push_back(std::chrono::duration<float, std::micro>(now - client.asked).count());
        if (now < stop) {
          ask(client);
        } else {
          --busy;
        }
      }
    }
    return waits;
  }

 private:
  struct Client {
    std::unique_ptr<Connection> connection;
    std::string in;
    Batch batch;
    Clock::time_point asked;
  };

  void connect(Client& client) const {
    client.connection.reset();
    client.connection = std::make_unique<Connection>(port_);
    epoll_event event{EPOLLIN, {.ptr = &client}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, client.connection->fd(), &event);
  }

  void ask(Client& client) {
    out_.clear();
    client.in.clear();
    workload_.compose(client.batch, out_);
    client.asked = Clock::now();
    if (reconnects_) connect(client);
    client.connection->send_all(out_);
  }

  // True once the batch is answered.
  bool receive(Client& client) {
    client.connection->receive(client.in);
    if (client.in.size() < client.batch.reply_bytes) return false;
    if (!workload_.is_answered_by(client.batch, client.in)) fail("wrong reply: " + client.in.substr(0, 60));
    return true;
  }

  int port_;
  bool reconnects_;
  Workload& workload_;
  std::vector<Client> clients_;
  int poller_ = epoll_create1(0);
  std::string out_;
};

Protocol protocol_named(std::string_view name) {
  if (name == "meta") return Protocol::meta;
  return name == "binary" ? Protocol::binary : Protocol::text;
}
}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  if (argc != 12) fail("takes eleven arguments; see the top of its source");
  const auto number = [&](int i) { return std::atoi(argv[i]); };
  if (number(11) != 0) Connection::use_tls();
  Workload workload{protocol_named(argv[3]), {}, number(5), number(6), number(8)};
  for (int i = 0; i < number(9); ++i) workload.items.push_back(make_item(workload.protocol, i, number(7)));
  store_all(number(1), workload);
  Clients clients(number(1), number(4), number(10) != 0, workload);
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();

  const auto start = Clock::now();
  std::vector<float> waits =
      clients.run_until(start + std::chrono::microseconds(std::lround(1e6 * std::atof(argv[2]))));
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::sort(waits.begin(), waits.end());
  std::printf("{\"requests\": %zu, \"seconds\": %.6f, \"p50_us\": %.1f, \"p99_us\": %.1f}\n",
              waits.size() * workload.depth, seconds, waits[waits.size() / 2], waits[waits.size() * 99 / 100]);
}
