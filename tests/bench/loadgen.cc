// A closed-loop memcached load generator that checks every reply byte for byte.
// It talks to 127.0.0.1 only and stops by itself.
//
//   loadgen PORT CONNECTIONS DEPTH KEYS_PER_GET VALUE_BYTES SET_PERCENT KEYSPACE SECONDS
//
// Every key is stored first and always holds the same value, so each reply is known in advance.
// The hits of a multi-key get may come in any order. Prints one JSON object; exits 1 on a wrong reply.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace {
using Clock = std::chrono::steady_clock;
constexpr size_t kKeyBytes = 20;

[[noreturn]] void fail(const std::string& why) {
  std::fprintf(stderr, "loadgen: %s\n", why.c_str());
  std::exit(1);
}

struct Item {
  std::string key, set, hit;
};
struct Connection {
  int fd;
  std::string in;
  std::vector<std::vector<int>> asked;  // per request: the keys of a get, none for a set
  size_t due = 0;
  Clock::time_point sent;
};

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

std::vector<Item> preload(int port, int count, size_t value_bytes) {
  std::vector<Item> items(count);
  const int fd = dial(port);
  for (int i = 0; i < count; ++i) {
    const std::string number = std::to_string(i);
    const std::string key = "bench:item:" + std::string(9 - number.size(), '0') + number;
    std::string value;
    while (value.size() < value_bytes) value += std::to_string(i) + ",";
    value.resize(value_bytes);
    const std::string tail = std::to_string(value_bytes) + "\r\n" + value + "\r\n";
    items[i] = {key, ("set " + key).append(" 0 0 ").append(tail), ("VALUE " + key).append(" 0 ").append(tail)};
    send_all(fd, items[i].set);
    std::string reply(8, ' ');
    if (recv(fd, reply.data(), 8, MSG_WAITALL) != 8 || reply != "STORED\r\n") fail("preload failed");
  }
  close(fd);
  return items;
}

void check(Connection& c, const std::vector<Item>& items) {
  size_t at = 0;
  auto expect = [&](const std::string& bytes) {
    if (c.in.compare(at, bytes.size(), bytes) != 0) fail("wrong reply: " + c.in.substr(at, 60));
    at += bytes.size();
  };
  static const std::string stored = "STORED\r\n";
  static const std::string end = "END\r\n";
  for (auto& keys : c.asked) {
    for (auto key = keys.begin(); key != keys.end(); ++key) {
      auto next =
          std::find_if(key, keys.end(), [&](int k) { return c.in.compare(at + 6, kKeyBytes, items[k].key) == 0; });
      if (next != keys.end()) std::iter_swap(key, next);
      expect(items[*key].hit);
    }
    expect(keys.empty() ? stored : end);
  }
  if (at != c.in.size()) fail("surplus bytes in a reply");
}

struct Load {
  std::vector<Item> items;
  int depth, keys_per_get, set_percent;
  std::minstd_rand random{1};
  std::string out;

  void ask(Connection& c) {
    out.clear();
    c.in.clear();
    c.due = 0;
    c.asked.resize(depth);
    for (auto& keys : c.asked) {
      keys.clear();
      if (int(random() % 100) < set_percent) {
        out += items[random() % items.size()].set;
        c.due += 8;
        continue;
      }
      out += "get";
      for (int k = 0; k < keys_per_get; ++k) {
        keys.push_back(int(random() % items.size()));
        out.append(" ").append(items[keys.back()].key);
        c.due += items[keys.back()].hit.size();
      }
      out += "\r\n";
      c.due += 5;
    }
    c.sent = Clock::now();
    send_all(c.fd, out);
  }
};
}  // namespace

int main(int argc, char** argv) {
  if (argc != 9) fail("usage: PORT CONNECTIONS DEPTH KEYS_PER_GET VALUE_BYTES SET_PERCENT KEYSPACE SECONDS");
  auto arg = [&](int i) { return std::atoi(argv[i]); };
  const int port = arg(1);
  Load load{preload(port, arg(7), arg(5)), arg(3), arg(4), arg(6)};

  std::vector<Connection> connections(arg(2));
  const int poller = epoll_create1(0);
  for (auto& c : connections) {
    c.fd = dial(port);
    epoll_event event{EPOLLIN, {.ptr = &c}};
    epoll_ctl(poller, EPOLL_CTL_ADD, c.fd, &event);
  }
  std::puts("ready");  // the caller reads CPU clocks now, then sends a line
  std::fflush(stdout);
  std::getchar();

  std::vector<float> waits;
  std::vector<char> chunk(1 << 18);
  const auto start = Clock::now();
  const auto stop = start + std::chrono::duration<double>(std::atof(argv[8]));
  for (auto& c : connections) load.ask(c);
  for (size_t busy = connections.size(); busy > 0;) {
    std::array<epoll_event, 256> events;
    const int ready = epoll_wait(poller, events.data(), 256, 5000);
    if (ready == 0) fail("no complete reply in 5 s");
    for (int i = 0; i < ready; ++i) {
      auto& c = *static_cast<Connection*>(events[i].data.ptr);
      const ssize_t got = recv(c.fd, chunk.data(), chunk.size(), 0);
      if (got <= 0) fail("connection closed");
      c.in.append(chunk.data(), got);
      if (c.in.size() < c.due) continue;
      check(c, load.items);
      const auto now = Clock::now();
      waits.push_back(std::chrono::duration<float, std::micro>(now - c.sent).count());
      if (now < stop)
        load.ask(c);
      else
        --busy;
    }
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::sort(waits.begin(), waits.end());
  std::printf("{\"requests\": %zu, \"seconds\": %.3f, \"p50_us\": %.1f, \"p99_us\": %.1f}\n", waits.size() * load.depth,
              seconds, waits[waits.size() / 2], waits[waits.size() * 99 / 100]);
}
