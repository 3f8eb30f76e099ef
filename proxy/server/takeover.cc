#include "proxy/server/takeover.h"

#include <fcntl.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "proxy/base/log.h"

namespace ketamux::server {
namespace {

// The first byte of a message. The rest is an address.
constexpr char kListener = 'L';
constexpr char kMeeting = 'M';
constexpr char kSuspect = 'S';
constexpr char kEnd = 'E';
constexpr char kReady = 'R';
constexpr char kClient = 'C';

net::Endpoint meeting_point(const conf::Address& admin) {
  sockaddr_un address{AF_UNIX, {}};
  const std::string text = admin.text();
  const std::string name = "ketamux " + text.substr(text.size() - std::min<size_t>(text.size(), 90));
  name.copy(address.sun_path + 1, name.size());
  return {reinterpret_cast<const sockaddr*>(&address),
          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size())};
}

// Also bounds how long the peer can make this process wait.
bool accept_peer(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const timeval patience{2, 0};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && (peer.uid == geteuid() || peer.uid == 0);
}

struct Packet {
  explicit Packet(std::span<char> bytes) : piece{bytes.data(), bytes.size()} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec piece;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

bool send_message(int to, char kind, const std::string& text = "", int fd = -1) {
  std::string bytes = kind + text;
  Packet packet(bytes);
  cmsghdr* const control = CMSG_FIRSTHDR(&packet.header);
  *control = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(control), &fd, sizeof fd);
  if (fd < 0) packet.header.msg_controllen = 0;
  return sendmsg(to, &packet.header, MSG_NOSIGNAL) > 0;
}

std::pair<std::string, net::Descriptor> receive_message(int from) {
  std::string bytes(512, '\0');
  Packet packet(bytes);
  const ssize_t size = recvmsg(from, &packet.header, MSG_CMSG_CLOEXEC);
  if (size <= 0) return {"", net::Descriptor()};
  int fd = -1;
  if (const cmsghdr* control = CMSG_FIRSTHDR(&packet.header)) std::memcpy(&fd, CMSG_DATA(control), sizeof fd);
  return {bytes.substr(0, size), net::Descriptor(fd)};
}

}  // namespace

TakeoverOffer::TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited,
                             std::function<Estate()> estate, TakenHandler on_taken)
    : loop_(loop), meeting_(std::move(inherited)), estate_(std::move(estate)), on_taken_(std::move(on_taken)) {
  if (!meeting_) {
    net::Descriptor fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const net::Endpoint point = meeting_point(admin);
    if (bind(fd.get(), point.address(), point.size()) != 0 || listen(fd.get(), 1) != 0) {
      log::warn("this process cannot be taken over: another holds the socket for that");
      return;
    }
    meeting_ = std::make_shared<net::ListeningSocket>(std::move(fd));
  }
  acceptor_.emplace(loop, meeting_, [this](net::Descriptor successor) { greet(std::move(successor)); });
}

void TakeoverOffer::greet(net::Descriptor successor) {
  const int fd = successor.get();
  if (successor_ || !accept_peer(fd)) return;
  const Estate estate = estate_();
  fcntl(fd, F_SETFL, 0);
  bool sent = send_message(fd, kMeeting, "", meeting_->fd());
  for (const auto& [address, socket] : estate.sockets)
    sent = sent && send_message(fd, kListener, address, socket->fd());
  for (const std::string& address : estate.suspect_backends) sent = sent && send_message(fd, kSuspect, address);
  if (!sent || !send_message(fd, kEnd)) return;
  successor_ = loop_.adopt(std::move(successor));
  successor_->set_handler(*this);
  successor_->watch(true, false);
}

void TakeoverOffer::on_readable() {
  char answer = 0;
  successor_->read({&answer, 1});
  if (answer != kReady) {
    successor_.reset();
    return log::warn("a new process began to take over, and gave up; this one goes on");
  }
  successor_->watch(false, false);
  acceptor_.reset();
  on_taken_([to = successor_->descriptor()](int client, const std::string& listener) {
    send_message(to, kClient, listener, client);
  });
}

Takeover::Takeover(const conf::Address& admin) : predecessor_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {
  const net::Endpoint point = meeting_point(admin);
  if (connect(predecessor_.get(), point.address(), point.size()) != 0 || !accept_peer(predecessor_.get())) {
    throw std::runtime_error("cannot take over: no ketamux of this user has the admin address " + admin.text());
  }
  for (char kind = 0; kind != kEnd;) {
    auto [message, fd] = receive_message(predecessor_.get());
    if (message.empty()) throw std::runtime_error("cannot take over: the running ketamux did not hand over its ports");
    kind = message[0];
    const std::string address = message.substr(1);
    if (kind == kMeeting || kind == kListener) {
      (kind == kMeeting ? meeting_ : estate_.sockets[address]) = std::make_shared<net::ListeningSocket>(std::move(fd));
    } else if (kind == kSuspect) {
      estate_.suspect_backends.push_back(address);
    }
  }
}

void Takeover::complete(net::EventLoop& loop, ClientHandler on_client) {
  for (const auto& [address, socket] : std::exchange(estate_.sockets, {})) socket->own_file(address);
  meeting_.reset();
  on_client_ = std::move(on_client);
  const auto ready = [](evutil_socket_t, short, void* self) { static_cast<Takeover*>(self)->receive_client(); };
  readable_.reset(event_new(loop.base(), predecessor_.get(), EV_READ | EV_PERSIST, ready, this));
  event_add(readable_.get(), nullptr);
  send_message(predecessor_.get(), kReady);
}

void Takeover::receive_client() {
  auto [message, client] = receive_message(predecessor_.get());
  if (message.starts_with(kClient) && client) on_client_(std::move(client), message.substr(1));
  if (!message.empty()) return;
  readable_.reset();
  predecessor_ = net::Descriptor();
}

}  // namespace ketamux::server
