// A socket with unbounded buffers, for the models on both sides of the proxy.
#pragma once

#include <array>
#include <memory>

#include "proxy/net/socket.h"
#include "tests/simulation/byte_queue.h"

namespace ketamux::simulation {

class Peer : private net::SocketHandler {
 public:
  explicit Peer(std::unique_ptr<net::Socket> socket) : socket_(std::move(socket)) {
    socket_->set_handler(*this);
    socket_->watch(true, false);
  }
  virtual ~Peer() = default;

  void close() { socket_.reset(); }
  [[nodiscard]] bool is_open() const { return socket_ != nullptr; }
  void set_reading(bool reading) {
    reading_ = reading;
    flush();
  }

 protected:
  virtual void on_input() = 0;
  virtual void on_end() { close(); }

  void flush() {
    if (!socket_) return;
    if (output_.size() != 0) {
      const iovec piece{const_cast<char*>(output_.view().data()), output_.size()};
      const net::Transfer written = socket_->write({&piece, 1});
      output_.drop(written.error == 0 ? written.bytes : output_.size());
    }
    socket_->watch(reading_, output_.size() != 0);
  }

  // Unlike set_reading(), it leaves the output unsent.
  void stop_reading() {
    reading_ = false;
    if (socket_) socket_->watch(false, false);
  }

  ByteQueue input_;
  ByteQueue output_;

 private:
  void on_readable() override {
    std::array<char, 16 << 10> bytes;
    const net::Transfer got = socket_->read(bytes);
    input_.append({bytes.data(), got.bytes});
    got.error == 0 ? on_input() : on_end();
  }
  void on_writable() override { flush(); }

  std::unique_ptr<net::Socket> socket_;
  bool reading_ = true;
};

}  // namespace ketamux::simulation
