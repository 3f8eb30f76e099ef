// Simulated TCP: ordered, with delays, short reads, full buffers and partitions. As in the real thing, closing a
// connection does not recall what was sent.
#pragma once

#include "tests/simulation/thread.h"

namespace ketamux::simulation {

// The way between two hosts.
struct Path {
  Duration latency = 300us;
  Time cut_until;
};

using SocketPair = std::pair<std::unique_ptr<net::Socket>, std::unique_ptr<net::Socket>>;
SocketPair connect(Thread& near, Thread& far, const Path& path);

// A socket with strings for buffers, for the models on both sides of the proxy.
class Peer : private net::SocketHandler {
 public:
  explicit Peer(std::unique_ptr<net::Socket> socket);
  virtual ~Peer() = default;

  void send(std::string_view bytes);
  void close() { socket_.reset(); }
  void set_reading(bool reading);
  [[nodiscard]] bool is_open() const { return socket_ != nullptr; }

 protected:
  virtual void on_input() = 0;
  virtual void on_end() { close(); }

  std::string input_;

 private:
  void on_readable() override;
  void on_writable() override { send(""); }

  std::unique_ptr<net::Socket> socket_;
  std::string output_;
  bool reading_ = true;
};

}  // namespace ketamux::simulation
