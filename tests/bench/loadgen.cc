// A closed-loop memcached load generator that checks every reply. It talks to 127.0.0.1 only and stops by itself.
//
//   loadgen PORT SECONDS text|meta|binary CONNECTIONS DEPTH KEYS_PER_GET VALUE_BYTES SET_PERCENT KEYSPACE RECONNECTS
//
// It stores every key, prints a line, and waits for one. Then it runs, and prints one JSON object or exits with 1.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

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

void send_all(int fd, const std::string& bytes) {
  if (send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) != ssize_t(bytes.size())) fail("send failed");
}

void store_all(int port, const Workload& workload) {
  const int fd = dial(port);
  for (const Item& item : workload.items) {
    Batch batch;
    std::string bytes;
    batch.add(item.set, bytes);
    send_all(fd, bytes);
    bytes.assign(batch.reply_bytes, ' ');
    recv(fd, bytes.data(), bytes.size(), MSG_WAITALL);
    if (!workload.is_answered_by(batch, bytes)) fail("cannot store: " + bytes);
  }
  close(fd);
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
    int fd;
    std::string in;
    Batch batch;
    Clock::time_point asked;
  };

  void connect(Client& client) const {
    client.fd = dial(port_);
    epoll_event event{EPOLLIN, {.ptr = &client}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, client.fd, &event);
  }

  void ask(Client& client) {
    out_.clear();
    client.in.clear();
    workload_.compose(client.batch, out_);
    client.asked = Clock::now();
    if (reconnects_) {
      close(client.fd);
      connect(client);
    }
    send_all(client.fd, out_);
  }

  // True once the batch is answered.
  bool receive(Client& client) {
    const ssize_t got = recv(client.fd, chunk_.data(), chunk_.size(), 0);
    if (got <= 0) fail("connection closed");
    client.in.append(chunk_.data(), got);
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
  std::vector<char> chunk_ = std::vector<char>(1 << 18);
};

Protocol protocol_named(std::string_view name) {
  if (name == "meta") return Protocol::meta;
  return name == "binary" ? Protocol::binary : Protocol::text;
}
}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  if (argc != 11) fail("takes ten arguments; see the top of its source");
  const auto number = [&](int i) { return std::atoi(argv[i]); };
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
