// A Socket that speaks TLS over another. It takes no bytes until its handshake is over. The error ERESTART says that
// the server has refused to resume a session, so that another connection may succeed.
//
// The promise of fresh values rests on two things that it keeps true:
// - Bytes that write() has not counted cannot reach the peer, unless they are offered again. It counts a record only
//   when the kernel has all of it, and sends nothing of its own accord.
// - Only TCP ends the stream of a server. A goodbye or an error of TLS does not show that it has stopped reading.
#pragma once

#include "proxy/base/alive.h"
#include "proxy/base/offloader.h"
#include "proxy/net/thread_context.h"
#include "proxy/net/tls_stream.h"

namespace ketamux::net {

class TlsSocket final : public Socket, private SocketHandler {
 public:
  // `handshakes` does the slow work of the handshake; if it is null, this thread does.
  TlsSocket(ThreadContext& thread, std::unique_ptr<Socket> plain, security::Ssl ssl, base::Offloader* handshakes);
  ~TlsSocket() override;
  TlsSocket(const TlsSocket&) = delete;
  TlsSocket& operator=(const TlsSocket&) = delete;

  Transfer read(std::span<char> into) override;
  // What fits one record is one record. The next call must begin with the bytes that this one has not counted.
  Transfer write(std::span<const iovec> pieces) override;
  // From then on, what it reads is not decrypted, and only tells when the stream ends.
  void end_writing() override;
  void reset_on_close() override;
  void set_handler(SocketHandler& handler) override { handler_ = &handler; }
  void watch(bool reads, bool writes) override;
  [[nodiscard]] std::vector<std::string> certified_names() const override { return state_->stream.names_of_peer(); }
  [[nodiscard]] std::string peer() const override { return plain_->peer(); }
  // The keys cannot go with it to another process.
  [[nodiscard]] int descriptor() const override { return -1; }
  [[nodiscard]] size_t bytes_held() const override { return bytes_held_; }
  [[nodiscard]] std::string_view trouble() const override;

  // Its handler gets an on_readable() when the handshake is over, or has failed.
  [[nodiscard]] bool is_established() const { return phase_ == Phase::established; }
  [[nodiscard]] bool is_resumed() const { return state_->stream.is_resumed(); }
  // For how long the handshake has waited for the peer's next step.
  [[nodiscard]] Duration time_awaiting_peer() const;

 private:
  enum class Phase : uint8_t { shaking_hands, offloaded, established, ended };
  // While it is offloaded, another thread has this, which may outlast the socket.
  struct State {
    TlsStream stream;
    std::string received;  // and not yet decrypted
  };
  struct Record {
    size_t end;  // in the stream's output
    size_t plaintext_bytes;
  };

  void on_readable() override;
  void on_writable() override;
  void take_step();
  void end_step();
  std::string_view receive(size_t wanted);
  void encrypt(std::span<const iovec> pieces, size_t skipped);
  size_t send();
  void say_goodbye();
  void update();
  [[nodiscard]] int error() const;
  [[nodiscard]] bool has_record() const;

  ThreadContext& thread_;
  std::unique_ptr<Socket> plain_;
  base::Offloader* handshakes_;
  std::shared_ptr<State> state_;
  std::vector<Record> unsent_;
  SocketHandler* handler_ = nullptr;
  std::unique_ptr<Timer> timer_;  // for news that the kernel will not bring
  Time last_step_;
  size_t bytes_held_ = 0;
  size_t charged_ = 0;
  size_t bytes_at_rest_ = 0;  // once it is established
  int read_error_ = 0;
  int write_error_ = 0;
  Phase phase_ = Phase::shaking_hands;
  bool reads_ = false;
  bool writes_ = false;
  bool is_starved_ = false;
  bool is_aborted_ = false;
  base::Alive alive_;
};

}  // namespace ketamux::net
