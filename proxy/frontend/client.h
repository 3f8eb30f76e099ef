// One client connection: when to read, when to write and when to close.
#pragma once

#include "proxy/frontend/command_reader.h"
#include "proxy/frontend/rate_meter.h"
#include "proxy/frontend/stall_detector.h"

namespace ketamux::frontend {

class Client final : private net::SocketHandler, private ClientHandle {
 public:
  // `on_gone` destroys the client. It is called once the socket is closed and no backend holds a request of its.
  Client(Context& context, filters::Listener& listener, std::unique_ptr<net::Socket> socket, security::LoginId login,
         std::function<void()> on_gone);

  // Goes on from where a login or another process has left it. Call it at once.
  void restore(const ClientState& state);
  // Closes as soon as no command is under way.
  void finish_up();
  // After a reload, which may have changed what its user may do, or removed its password.
  void reconfigure();
  void take_gate(std::unique_ptr<filters::UserGate> gate);
  // Takes no more commands. One that no other process could go on with first runs all that it has begun to send.
  void set_paused(bool is_paused);
  void pause_at_once() { reader_.set_paused(true); }
  // It is paused, and waits for nothing that a change of process would lose.
  [[nodiscard]] bool is_at_rest();
  // Nothing if no other process could go on with it.
  std::optional<ClientState> state();
  void disconnect();
  [[nodiscard]] double rate() const { return meter_.rates(totals()).requests; }
  stats::ClientFigures figures();

 private:
  enum class State : uint8_t {
    reading,
    needs_room,    // has input that must wait; reads no more, so that TCP slows the peer down
    needs_memory,  // the same, for lack of memory
    needs_time,    // the same, until its user's rate allows
    yielding,      // the same, until the loop has served others
    draining,      // takes no more commands, and closes when its replies are out
    // The same, but it discards input until the peer has closed too. Closing a socket with unread input resets it, and
    // the peer could lose the last replies.
    lingering,
  };

  void on_readable() override;
  void on_writable() override { context_.thread.loop.flush_later(*this); }
  void flush() override;
  const std::string& address() override;
  [[nodiscard]] RateMeter::Totals totals() const {
    return {context_.thread.loop.now(), pipeline_.replies().requests_so_far(), bytes_moved_};
  }

  void on_input(size_t bytes);
  void take_input();
  void wait_for_turn();
  void hurry_if_ending();
  // Only while it is reading.
  [[nodiscard]] bool is_in_mid_message() const { return !input_.view().empty() || socket_->bytes_held() != 0; }
  [[nodiscard]] bool is_between_commands() const {
    return state_ == State::reading && reader_.is_between_commands() && !is_in_mid_message();
  }
  [[nodiscard]] bool can_be_passed_on() const { return state_ < State::draining && socket_->descriptor() >= 0; }
  void write_output(bool may_gather);
  void watch_for_stall(bool waits_for_memory);
  void check_stall();
  void discard_input();
  bool is_done_lingering();
  void drain(State state = State::draining);

  Context& context_;
  std::unique_ptr<net::Socket> socket_;
  security::LoginId login_;
  std::function<void()> on_gone_;
  net::Inbox input_;
  Pipeline pipeline_;
  CommandReader reader_;
  std::unique_ptr<StallDetector> stall_detector_;
  std::unique_ptr<net::Timer> linger_timer_;
  std::unique_ptr<net::Timer> turn_timer_;
  RateMeter meter_{context_.thread.loop.now()};
  std::string address_;  // asked for when it is first needed
  uint64_t bytes_moved_ = 0;
  uint64_t bytes_read_ = 0;
  net::Time last_read_;
  State state_ = State::reading;
  bool socket_full_ = false;
  bool finishing_up_ = false;
  bool is_pausing_ = false;
};

}  // namespace ketamux::frontend
