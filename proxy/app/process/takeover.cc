#include "proxy/app/process/takeover.h"

#include "proxy/control/state/saved_state_documents.h"

namespace ketamux::process {
namespace {

constexpr std::chrono::seconds kPatienceForEachMessage(2);
constexpr const char* kNoOffer = "cannot take over: the running ketamux did not hand over its ports";

net::Descriptor connect_to_predecessor(const conf::Address& admin) {
  net::Descriptor fd = make_local_socket();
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
    : loop_(loop), handlers_(std::move(handlers)) {
  predecessor_.emplace(loop, connect_to_predecessor(admin), [this](std::optional<Message> message) {
    if (message) return on_message(std::move(*message));
    predecessor_.reset();
    loop_.post(handlers_.on_predecessor_gone);
  });
  wait_until(has_whole_offer_);
}

control::Inheritance Takeover::inherit(bool wants_state) {
  if (!wants_state || !is_state_on_offer_) return {.suspect = suspect_backends_, .has_predecessor = !wants_state};
  predecessor_->send(MessageKind::wants_state);
  wait_until(has_state_);
  try {
    return {.state = state::read_state(std::exchange(state_, {}), loop_.calendar_offset()).state,
            .has_predecessor = true};
  } catch (const state::Unreadable& reason) {
    throw std::runtime_error(std::string("cannot take over the running ketamux's state: ") + reason.what());
  }
}

void Takeover::wait_until(const bool& is_done) {
  for (is_waiting_ = true; !is_done;) {
    if (!predecessor_ || !predecessor_->wait_for_message(kPatienceForEachMessage)) throw std::runtime_error(kNoOffer);
    predecessor_->receive();
  }
  is_waiting_ = false;
}

void Takeover::on_message(Message message) {
  const auto listening = [&] { return std::make_shared<net::ListeningSocket>(std::move(message.descriptor)); };
  switch (message.kind) {
    case MessageKind::meeting: meeting_ = listening(); break;
    case MessageKind::listener: sockets_[message.text] = listening(); break;
    case MessageKind::suspect: suspect_backends_.push_back(message.text); break;
    case MessageKind::end_of_offer: has_whole_offer_ = true; break;
    case MessageKind::dismissed:
      if (is_waiting_) throw std::runtime_error(kNoOffer);
      handlers_.on_dismissed();
      break;
    case MessageKind::login: login_ = std::move(message.text); break;
    case MessageKind::client:
    case MessageKind::user:
      if (message.descriptor)
        handlers_.on_client(std::move(message.descriptor), message.text,
                            message.kind == MessageKind::user ? login_ : "");
      break;
    case MessageKind::has_state: is_state_on_offer_ = true; break;
    case MessageKind::state:
      state_ = std::move(message.text);
      has_state_ = true;
      break;
    case MessageKind::journals:
      handlers_.on_journals(state::read_journals(message.text, loop_.calendar_offset()));
      break;
    default: break;
  }
}

void Takeover::complete() {
  for (const auto& [address, socket] : std::exchange(sockets_, {})) socket->own_file(address);
  meeting_.reset();
  if (predecessor_) predecessor_->send(MessageKind::ready);
}

}  // namespace ketamux::process
