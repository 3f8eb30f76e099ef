#include "proxy/app/process/takeover_line.h"

#include <poll.h>

#include <array>
#include <cstring>

namespace ketamux::process {
namespace {

constexpr size_t kMostTextBytes = 16 << 10;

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

ssize_t send_packet(int to, std::span<char> bytes, int descriptor) {
  Packet packet(bytes);
  cmsghdr* const control = CMSG_FIRSTHDR(&packet.header);
  *control = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  if (descriptor < 0) packet.header.msg_controllen = 0;
  return sendmsg(to, &packet.header, MSG_NOSIGNAL);
}

net::Descriptor descriptor_in(const Packet& packet) {
  int fd = -1;
  if (const cmsghdr* control = CMSG_FIRSTHDR(&packet.header)) std::memcpy(&fd, CMSG_DATA(control), sizeof fd);
  return net::Descriptor(fd);
}

}  // namespace

net::Endpoint meeting_point(const conf::Address& admin) {
  const std::string text = admin.text();
  return local_point("ketamux " + text.substr(text.size() - std::min<size_t>(text.size(), 90)));
}

TakeoverLine::TakeoverLine(net::EventLoop& loop, net::Descriptor connected, Handler on_message)
    : socket_(std::move(connected)), on_message_(std::move(on_message)) {
  const auto can_read = [](evutil_socket_t, short, void* self) { static_cast<TakeoverLine*>(self)->receive(); };
  const auto can_write = [](evutil_socket_t, short, void* self) { static_cast<TakeoverLine*>(self)->send_waiting(); };
  readable_.reset(event_new(loop.base(), socket_.get(), EV_READ | EV_PERSIST, can_read, this));
  writable_.reset(event_new(loop.base(), socket_.get(), EV_WRITE, can_write, this));
  event_add(readable_.get(), nullptr);
}

void TakeoverLine::send(MessageKind kind, std::string_view text, int descriptor, std::shared_ptr<const void> owner) {
  for (; text.size() > kMostTextBytes; text.remove_prefix(kMostTextBytes))
    send(MessageKind::part, text.substr(0, kMostTextBytes));
  waiting_.push_back({static_cast<char>(kind) + std::string(text), descriptor, std::move(owner)});
  if (waiting_.size() == 1) send_waiting();
}

void TakeoverLine::when_sent(std::function<void()> done) {
  when_sent_ = std::move(done);
  send_waiting();
}

void TakeoverLine::send_waiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (send_packet(socket_.get(), waiting_.front().bytes, waiting_.front().descriptor) >= 0) continue;
    if (errno == EAGAIN) {
      event_add(writable_.get(), nullptr);
      return;
    }
    shutdown(socket_.get(), SHUT_WR);  // so that the peer cannot take the messages around a gap for the whole
  }
  if (when_sent_) std::exchange(when_sent_, nullptr)();
}

void TakeoverLine::receive() {
  std::string bytes(1 + kMostTextBytes, '\0');
  Packet packet(bytes);
  const ssize_t size = recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
  // A peer that closes with a message unread causes one ECONNRESET, ahead of the messages that it has sent.
  if (size < 0 && (errno == EAGAIN || errno == ECONNRESET)) return;
  const Handler on_message = on_message_;  // a copy, which outlives the line
  if (size > 0) parts_.append(bytes, 1, size - 1);
  if (size > 0 && MessageKind{bytes[0]} == MessageKind::part) return;
  if (size > 0) return on_message(Message{MessageKind{bytes[0]}, std::exchange(parts_, {}), descriptor_in(packet)});
  event_del(readable_.get());
  on_message(std::nullopt);
}

bool TakeoverLine::wait_for_message(std::chrono::milliseconds patience) const {
  pollfd watched{socket_.get(), POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace ketamux::process
