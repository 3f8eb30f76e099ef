#include "proxy/app/process/takeover_offer.h"

#include <fcntl.h>

#include "proxy/base/log.h"

namespace ketamux::process {

TakeoverOffer::TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited,
                             std::function<Terms()> terms, std::function<void()> on_taken)
    : loop_(loop),
      meeting_(std::move(inherited)),
      terms_(std::move(terms)),
      on_taken_(std::move(on_taken)),
      deadline_(loop.make_timer([this] { dismiss(); })) {
  if (!meeting_) {
    net::Descriptor fd = listen_at(meeting_point(admin));
    if (!fd) {
      log::warn("this process cannot be taken over: another holds the socket for that");
      return;
    }
    meeting_ = std::make_shared<net::ListeningSocket>(std::move(fd));
  }
  acceptor_.emplace(loop, meeting_, [this](net::Descriptor successor) { greet(std::move(successor)); });
}

void TakeoverOffer::greet(net::Descriptor successor) {
  if (successor_ || !is_trusted_peer(successor.get())) return;
  const Terms terms = terms_();
  successor_.emplace(loop_, std::move(successor), [this](const std::optional<Message>& answer) { on_answer(answer); });
  successor_->send(MessageKind::meeting, "", meeting_->fd(), meeting_);
  for (const auto& [address, socket] : terms.sockets)
    successor_->send(MessageKind::listener, address, socket->fd(), socket);
  for (const std::string& address : terms.suspect_backends) successor_->send(MessageKind::suspect, address);
  if (terms.feed_state) successor_->send(MessageKind::has_state);
  successor_->send(MessageKind::end_of_offer);
  deadline_->start(terms.time_to_get_ready);
}

void TakeoverOffer::on_answer(const std::optional<Message>& answer) {
  if (is_taken_) return;
  if (answer && answer->kind == MessageKind::wants_state && !feed_) {
    if (const auto feed_state = terms_().feed_state) feed_ = feed_state(*successor_);
  }
  if (answer && answer->kind != MessageKind::ready) return;
  deadline_->stop();
  if (!answer) {
    feed_.reset();
    successor_.reset();
    return log::warn("a new process began to take over, and gave up; this one goes on");
  }
  is_taken_ = true;
  acceptor_.reset();
  on_taken_();
}

void TakeoverOffer::dismiss() {
  feed_.reset();
  successor_->send(MessageKind::dismissed);
  successor_.reset();
  log::warn("a new process began to take over, and was not ready in time; this one goes on");
}

void TakeoverOffer::when_all_is_passed(std::function<void()> done) {
  if (feed_) feed_->send_additions();
  successor_->when_sent(std::move(done));
}

void TakeoverOffer::pass_client(int descriptor, const std::string& listener, const std::string& login) {
  const auto client = std::make_shared<net::Descriptor>(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!*client) return;
  loop_.post([this, client, listener, login] {
    if (!login.empty()) successor_->send(MessageKind::login, login);
    successor_->send(login.empty() ? MessageKind::client : MessageKind::user, listener, client->get(), client);
  });
}

}  // namespace ketamux::process
