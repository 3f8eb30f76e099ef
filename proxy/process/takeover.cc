#include "proxy/process/takeover.h"

namespace ketamux::process {
namespace {

constexpr std::chrono::seconds kPatienceForEachMessage(2);
constexpr const char* kNoOffer = "cannot take over: the running ketamux did not hand over its ports";

net::Descriptor connect_to_predecessor(const conf::Address& admin) {
  net::Descriptor fd = make_meeting_socket();
  const net::Endpoint point = meeting_point(admin);
  const bool is_connected = connect(fd.get(), point.address(), point.size()) == 0;
  if (!is_connected && errno == EAGAIN) throw std::runtime_error(kNoOffer);  // it has stopped accepting
  if (!is_connected || !is_trusted_peer(fd.get())) {
    throw std::runtime_error("cannot take over: no ketamux of this user has the admin address " + admin.text());
  }
  return fd;
}

}  // namespace

Takeover::Takeover(net::EventLoop& loop, const conf::Address& admin, Handlers handlers)
    : handlers_(std::move(handlers)) {
  predecessor_.emplace(loop, connect_to_predecessor(admin), [this](std::optional<Message> message) {
    if (message) return on_message(std::move(*message));
    predecessor_.reset();
  });
  while (!has_whole_offer_) {
    if (!predecessor_ || !predecessor_->wait_for_message(kPatienceForEachMessage)) throw std::runtime_error(kNoOffer);
    predecessor_->receive();
  }
}

void Takeover::on_message(Message message) {
  const auto listening = [&] { return std::make_shared<net::ListeningSocket>(std::move(message.descriptor)); };
  switch (message.kind) {
    case MessageKind::meeting: meeting_ = listening(); break;
    case MessageKind::listener: sockets_[message.address] = listening(); break;
    case MessageKind::suspect: suspect_backends_.push_back(message.address); break;
    case MessageKind::end_of_offer: has_whole_offer_ = true; break;
    case MessageKind::dismissed:
      if (!has_whole_offer_) throw std::runtime_error(kNoOffer);
      handlers_.on_dismissed();
      break;
    case MessageKind::client:
      if (message.descriptor) handlers_.on_client(std::move(message.descriptor), message.address);
      break;
    case MessageKind::ready: break;
  }
}

void Takeover::complete() {
  for (const auto& [address, socket] : std::exchange(sockets_, {})) socket->own_file(address);
  meeting_.reset();
  if (predecessor_) predecessor_->send(MessageKind::ready);
}

}  // namespace ketamux::process
