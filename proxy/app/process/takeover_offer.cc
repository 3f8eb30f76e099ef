#include "proxy/app/process/takeover_offer.h"

#include "proxy/base/log.h"
#include "proxy/control/state/saved_state_documents.h"

namespace ketamux::process {
namespace {

constexpr std::chrono::seconds kPatienceWithSuccessor(5);

}  // namespace

TakeoverOffer::TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited, Assets assets,
                             std::function<void()> on_taken)
    : loop_(loop),
      meeting_(inherited ? std::move(inherited) : listen_at(meeting_point(admin))),
      assets_(assets),
      on_taken_(std::move(on_taken)),
      deadline_(loop.make_timer([this] { go_on("it did not ask for the state in time"); })) {
  if (!meeting_) {
    log::warn("this process cannot be taken over: another holds the socket for that");
    return;
  }
  acceptor_.emplace(loop, meeting_, [this](net::Descriptor successor) { greet(std::move(successor)); });
}

void TakeoverOffer::greet(net::Descriptor successor) {
  if (successor_ || !is_trusted_peer(successor.get())) return;
  successor_.emplace(std::move(successor), kPatienceWithSuccessor);
  attempt([this] {
    successor_->send(MessageKind::version, kTakeoverVersion);
    successor_->send(MessageKind::meeting, "", meeting_->fd());
    for (const auto& [address, socket] : *assets_.sockets)
      successor_->send(MessageKind::listener, address, socket->fd());
    successor_->send(MessageKind::offer, std::to_string(control::Pause::longest(assets_.pools.config()).count()));
    successor_->when_readable(loop_, [this] { attempt([this] { pause(); }); });
    deadline_->start(kPatienceWithSuccessor);
  });
}

void TakeoverOffer::pause() {
  deadline_->stop();
  successor_->expect(MessageKind::pause);
  log::info("a new process is taking over; finishing the requests in flight");
  successor_->when_readable(loop_, [this] { go_on("it gave up"); });
  paused_at_ = std::chrono::steady_clock::now();
  pause_.emplace(assets_.pools, assets_.workers, [this](bool is_at_rest) {
    is_at_rest ? attempt([this] { hand_over(); }) : go_on("the requests in flight did not end");
  });
}

// It blocks the control thread on purpose: nothing may change between the copy of the state and the outcome.
void TakeoverOffer::hand_over() {
  assets_.workers.stop_threads();
  for (const frontend::ClientState& client : assets_.workers.client_states())
    successor_->send(MessageKind::client, write_client(client), client.descriptor);
  successor_->send(MessageKind::cleared_keys, cleared_keys_of(assets_.pools));
  successor_->send(MessageKind::state,
                   state::write_state(whole_state(assets_.pools, assets_.view_source), loop_.calendar_offset()));
  successor_->expect(MessageKind::ready);
  successor_->send(MessageKind::serve);
  loop_.read_time_anew();

  const std::chrono::duration<double, std::milli> pause = std::chrono::steady_clock::now() - paused_at_;
  log::info("a new process has taken over, after a pause of {:.1f} ms", pause.count());
  acceptor_.reset();
  successor_->when_readable(loop_, [] {});  // there is no way back
  loop_.post(alive_.guard([this] { successor_.reset(); }));
  on_taken_();
}

void TakeoverOffer::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const TakeoverLine::Broken& reason) {
    go_on(reason.what());
  }
}

void TakeoverOffer::go_on(std::string_view why) {
  log::write(log::Level::warning, fmt::format("a new process began to take over, but {}; this one goes on", why),
             {.cause = why});
  loop_.read_time_anew();
  deadline_->stop();
  successor_.reset();
  pause_.reset();
  assets_.workers.start_threads();
}

}  // namespace ketamux::process
