#include "proxy/app/process/takeover.h"

#include "proxy/control/state/saved_state_documents.h"

namespace ketamux::process {
namespace {

constexpr std::chrono::seconds kPatienceWithPredecessor(2);

[[noreturn]] void fail(const std::string& why) { throw std::runtime_error("cannot take over: " + why); }

[[noreturn]] void fail_on(const TakeoverLine::Broken& reason) {
  fail(std::string("the running ketamux does not hand over: ") + reason.what());
}

net::Descriptor connect_to_predecessor(const conf::Address& admin) {
  net::Descriptor fd = make_local_socket();
  const net::Endpoint point = meeting_point(admin);
  const bool is_connected = connect(fd.get(), point.address(), point.size()) == 0;
  if (!is_connected && errno == EAGAIN) fail("the running ketamux does not answer");
  if (!is_connected || !is_trusted_peer(fd.get()))
    fail("no ketamux of this user has the admin address " + admin.text());
  return fd;
}

}  // namespace

Takeover::Takeover(const conf::Address& admin) try
    : predecessor_(connect_to_predecessor(admin), kPatienceWithPredecessor) {
  Message message = predecessor_.receive();
  if (message.kind != MessageKind::version || message.text != kTakeoverVersion)
    fail("the running ketamux is of a release that hands over in another way; stop it, and then start this one");
  while ((message = predecessor_.receive()).kind != MessageKind::offer) {
    (message.kind == MessageKind::meeting ? meeting_ : sockets_[message.text]) =
        std::make_shared<net::ListeningSocket>(std::move(message.descriptor));
  }
  longest_pause_ = std::chrono::milliseconds(std::stoll(message.text));
} catch (const TakeoverLine::Broken& reason) {
  fail_on(reason);
}

control::Inheritance Takeover::take_state(net::Duration calendar_offset) try {
  predecessor_.send(MessageKind::pause);
  predecessor_.wait_until_readable(longest_pause_);
  Message message;
  while ((message = predecessor_.receive()).kind == MessageKind::client) {
    if (!message.descriptor) fail("the limit on open files is too low for all of the clients");
    clients_.push_back({std::move(message.descriptor), read_client(message.text)});
  }
  control::SavedState state = state::read_state(predecessor_.receive().text, calendar_offset);
  return {.state = std::move(state), .is_takeover = true, .cleared_keys = std::move(message.text)};
} catch (const state::Unreadable& reason) {
  fail(std::string("the running ketamux's state is of no use, since ") + reason.what());
} catch (const TakeoverLine::Broken& reason) {
  fail_on(reason);
}

std::vector<Takeover::Client> Takeover::commit() try {
  predecessor_.send(MessageKind::ready);
  // It waits long, since a running process that is only stalled still hands over when it wakes.
  predecessor_.wait_until_readable(std::chrono::days(1));
  predecessor_.expect(MessageKind::serve);
  predecessor_.wait_until_readable(kPatienceWithPredecessor);  // it lets go of `state_dir` before it ends the line
  for (const auto& [address, socket] : sockets_) socket->own_file(address);
  return std::move(clients_);
} catch (const TakeoverLine::Broken& reason) {
  fail_on(reason);
}

}  // namespace ketamux::process
