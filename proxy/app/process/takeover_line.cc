#include "proxy/app/process/takeover_line.h"

#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <cstring>
#include <sstream>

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

void wait_for(int socket, short event, net::Duration patience) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  pollfd watched{socket, event, 0};
  for (; patience > net::Duration(); patience = deadline - Clock::now()) {  // a signal ends a poll early
    if (poll(&watched, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count())) >= 0)
      return;
  }
}

[[noreturn]] void break_off(bool is_timeout) {
  throw TakeoverLine::Broken(is_timeout ? "it did not go on in time" : "it gave up");
}

}  // namespace

net::Endpoint meeting_point(const conf::Address& admin) {
  const std::string text = admin.text();
  return local_point("ketamux " + text.substr(text.size() - std::min<size_t>(text.size(), 90)));
}

// A line of numbers, and then the texts. The protocol is 0 if still unknown, 1 for text and 2 for binary.
std::string write_client(const frontend::ClientState& client) {
  const size_t protocol = client.is_binary ? 1 + static_cast<size_t>(*client.is_binary) : 0;
  return fmt::format("{} {:d} {} {} {} {} {} {:d}\n{}{}{}{}", protocol, client.is_skipping_text_value,
                     client.bytes_to_skip, client.admitted_bytes, client.listener.size(), client.login.size(),
                     client.input.size(), client.is_forwarding, client.listener, client.login, client.input,
                     client.output);
}

frontend::ClientState read_client(std::string_view text) {
  frontend::ClientState client;
  std::istringstream numbers{std::string(text.substr(0, text.find('\n')))};
  text.remove_prefix(text.find('\n') + 1);
  size_t protocol = 0;
  numbers >> protocol >> client.is_skipping_text_value >> client.bytes_to_skip >> client.admitted_bytes;
  if (protocol != 0) client.is_binary = protocol == 2;
  for (std::string* const field : {&client.listener, &client.login, &client.input}) {
    size_t size = 0;
    numbers >> size;
    *field = text.substr(0, size);
    text.remove_prefix(field->size());
  }
  numbers >> client.is_forwarding;
  client.output = text;
  return client;
}

void TakeoverLine::send(MessageKind kind, std::string_view text, int descriptor) {
  for (; text.size() > kMostTextBytes; text.remove_prefix(kMostTextBytes))
    send(MessageKind::part, text.substr(0, kMostTextBytes));
  std::string bytes = static_cast<char>(kind) + std::string(text);
  wait_for(socket_.get(), POLLOUT, patience_);
  if (send_packet(socket_.get(), bytes, descriptor) < 0) break_off(errno == EAGAIN);
}

Message TakeoverLine::receive() {
  std::array<char, 1 + kMostTextBytes> bytes;
  for (std::string text;;) {
    wait_until_readable(patience_);
    Packet packet(bytes);
    const ssize_t size = recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC);
    if (size <= 0) break_off(size < 0 && errno == EAGAIN);
    text.append(bytes.data() + 1, size - 1);
    if (MessageKind{bytes[0]} != MessageKind::part)
      return {MessageKind{bytes[0]}, std::move(text), descriptor_in(packet)};
  }
}

void TakeoverLine::expect(MessageKind kind) {
  if (receive().kind != kind) throw Broken("it sent a message out of turn");
}

void TakeoverLine::when_readable(net::EventLoop& loop, std::function<void()> callback) {
  on_readable_ = std::move(callback);
  const auto fire = [](evutil_socket_t, short, void* self) {
    std::exchange(static_cast<TakeoverLine*>(self)->on_readable_, nullptr)();
  };
  readable_.reset(event_new(loop.base(), socket_.get(), EV_READ, fire, this));
  event_add(readable_.get(), nullptr);
}

void TakeoverLine::wait_until_readable(net::Duration patience) const { wait_for(socket_.get(), POLLIN, patience); }

}  // namespace ketamux::process
