// Simulated TCP: ordered, with delays, short reads, full buffers and partitions. As in the real thing, closing a
// connection does not recall what was sent.
#pragma once

#include "tests/simulation/thread.h"

namespace ketamux::simulation {

// The way between two hosts.
struct Path {
  Duration latency = 300us;
  Time cut_until;
  mutable Time late_until;  // the last arrival that a cut has put off
};

// It must outlive its sockets.
class Network {
 public:
  struct SocketPair {
    std::unique_ptr<net::Socket> near;
    std::unique_ptr<net::Socket> far;
    const bool& is_far_closed;
  };

  explicit Network(World& world);
  ~Network();

  // A cut of either path holds the connection up. `path` has the latency.
  SocketPair connect(Thread& near, Thread& far, const Path& path, const Path& own_path);
  // The socket that had the descriptor keeps it no longer, and its thread must have ended.
  std::unique_ptr<net::Socket> pass_on(int descriptor, Thread& to);
  // From now on a socket that closes tells nobody, and so needs no path.
  void tear_down();

 private:
  struct End;
  class Socket;

  World& world_;
  std::vector<std::unique_ptr<End>> ends_;
};

}  // namespace ketamux::simulation
