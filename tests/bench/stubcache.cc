// Several near-free stand-ins for memcached in one thread, so that on a small machine the proxy,
// not its backends, is what saturates. For benchmarks only: tests use the real server.
//
//   stubcache PORT...      listens on 127.0.0.1
//
// Knows set, get, version, mn and a few stats; the ports share one table; everything else is ERROR.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {
struct Hash : std::hash<std::string_view> {
  using is_transparent = void;
};
std::unordered_map<std::string, std::string, Hash, std::equal_to<>> hits;  // key -> its VALUE block

struct Socket {
  int fd;
  bool listens;
  std::string in;
};

std::string_view word(std::string_view& line) {
  const auto first = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(line.size(), first.size() + 1));
  return first;
}

std::string_view fixed_answer(std::string_view command) {
  if (command == "version") return "VERSION 1.6.18\r\n";
  if (command == "mn") return "MN\r\n";
  return command == "stats" ? "STAT pid 1\r\nSTAT version 1.6.18\r\nEND\r\n" : "ERROR\r\n";
}

// Answers the whole requests at the front of `in`; returns the bytes used.
size_t answer(std::string_view in, std::string& out) {
  size_t used = 0;
  for (size_t end; (end = in.find('\n', used)) != std::string_view::npos;) {
    auto line = in.substr(used, end - used - 1);
    size_t next = end + 1;
    const auto command = word(line);
    if (command == "get") {
      while (!line.empty())
        if (auto hit = hits.find(word(line)); hit != hits.end()) out += hit->second;
      out += "END\r\n";
    } else if (command == "set") {
      const auto key = word(line);
      const auto flags = word(line);
      word(line);
      const auto size = word(line);
      const size_t body = std::atol(size.data()) + 2;
      if (next + body > in.size()) break;
      auto hit = hits.find(key);
      if (hit == hits.end()) hit = hits.emplace(key, "").first;
      hit->second.assign("VALUE ").append(key).append(" ").append(flags).append(" ").append(size).append("\r\n");
      hit->second.append(in.substr(next, body));
      next += body;
      out += "STORED\r\n";
    } else {
      out += fixed_answer(command);
    }
    used = next;
  }
  return used;
}
}  // namespace

int main(int argc, char** argv) {
  const int poller = epoll_create1(0);
  const int on = 1;
  auto watch = [&](int fd, bool listens) {
    epoll_event event{EPOLLIN, {.ptr = new Socket{fd, listens, {}}}};
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
  };
  for (int i = 1; i < argc; ++i) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in at{};
    at.sin_family = AF_INET;
    at.sin_port = htons(static_cast<uint16_t>(std::atoi(argv[i])));
    at.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(fd, reinterpret_cast<sockaddr*>(&at), sizeof at) != 0 || listen(fd, 1024) != 0) return 1;
    watch(fd, true);
  }
  std::vector<char> chunk(1 << 18);
  for (std::string out;;) {
    std::array<epoll_event, 64> events;
    const int ready = epoll_wait(poller, events.data(), 64, -1);
    for (int i = 0; i < ready; ++i) {
      auto* s = static_cast<Socket*>(events[i].data.ptr);
      if (s->listens) {
        watch(accept(s->fd, nullptr, nullptr), false);
      } else if (const ssize_t got = recv(s->fd, chunk.data(), chunk.size(), 0); got > 0) {
        out.clear();
        s->in.append(chunk.data(), got);
        s->in.erase(0, answer(s->in, out));
        if (!out.empty()) send(s->fd, out.data(), out.size(), MSG_NOSIGNAL);
      } else {
        close(s->fd);
        delete s;
      }
    }
  }
}
