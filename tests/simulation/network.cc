#include "tests/simulation/network.h"

#include "tests/simulation/byte_queue.h"
#include "tests/simulation/heap.h"

namespace ketamux::simulation {

// One end of a connection, which outlives its socket.
struct Network::End {
  static constexpr size_t kWindow = 48 << 10;

  End(World& its_world, Thread& owner, const Path& way, const Path& own_way)
      : world(its_world), thread(&owner), path(way), own_path(own_way) {}

  [[nodiscard]] bool is_readable() const { return reads && (arrived != 0 || error != 0); }
  [[nodiscard]] bool is_writable() const { return writes && (peer->incoming.size() < kWindow || error > 0); }

  // Level-triggered, like epoll.
  void poll(bool may_serve_at_once = false) {
    if (polling || (!is_readable() && !is_writable())) return;
    polling = true;
    const Task serve = [this] {
      if (is_readable()) handler->on_readable();
      if (is_writable()) handler->on_writable();
      polling = false;
      poll();
    };
    may_serve_at_once && !world.one_in(4) ? thread->take_turn(serve)
                                          : thread->run_at(world.now() + world.up_to(30us), serve);
  }

  // After a partition, each connection takes its own time to get going again.
  Time next_arrival() {
    const Time cut_until = std::max(path.cut_until, own_path.cut_until);
    const Time start = world.now() < cut_until ? cut_until + retransmit_delay : world.now();
    last_arrival = std::max(last_arrival, start + world.up_to(path.latency));
    resumes_at = std::max(resumes_at, start);
    if (start > world.now()) path.late_until = std::max(path.late_until, last_arrival);
    return last_arrival > world.now() + Path().latency ? world.disturb_until(last_arrival) : last_arrival;
  }

  void send_error(int code) {
    world.at(next_arrival(), [to = peer, code] {
      to->error = code;
      to->poll();
    });
  }

  World& world;
  Thread* thread;
  const Path& path;
  const Path& own_path;
  const Duration retransmit_delay = world.up_to(world.one_in(2) ? 400ms : 1ms);
  End* peer = nullptr;
  const Socket* holder = nullptr;
  net::SocketHandler* handler = nullptr;
  ByteQueue incoming;  // all that the peer has written and this end has not read
  size_t arrived = 0;  // of those
  int error = 0;
  Time last_arrival;
  Time resumes_at;  // when the kernel gets the latest bytes through
  Time reset_at = Time::max();
  bool resets = false;
  bool reads = false;
  bool writes = false;
  bool polling = false;
  bool is_closed = false;
  bool is_torn_down = false;
};

class Network::Socket final : public net::Socket {
 public:
  Socket(End& end, int descriptor) : end_(end), descriptor_(descriptor) { end.holder = this; }
  ~Socket() override {
    if (end_.holder != this) return;
    watch(false, false);
    end_.is_closed = true;
    if (end_.resets) end_.reset_at = end_.world.now();
    if (!end_.is_torn_down) end_.send_error(ECONNRESET);
  }

  net::Transfer read(std::span<char> into) override {
    if (end_.arrived == 0) return {0, end_.error};
    const size_t most = end_.world.one_in(8) ? 1 + end_.world.below(40) : into.size();
    const size_t count = end_.incoming.view().copy(into.data(), std::min({most, into.size(), end_.arrived}));
    end_.incoming.drop(count);
    end_.arrived -= count;
    end_.peer->poll();
    return {count};
  }

  net::Transfer write(std::span<const iovec> pieces) override {
    if (end_.error > 0) return {0, EPIPE};
    const HeapCharge charge(false);
    ByteQueue& queue = end_.peer->incoming;
    const size_t before = queue.size();
    for (const iovec& piece : pieces) {
      queue.append({static_cast<const char*>(piece.iov_base), std::min(piece.iov_len, End::kWindow - queue.size())});
    }
    const size_t count = queue.size() - before;
    if (count == 0) return {};
    const Time arrival = end_.next_arrival();
    end_.world.at(arrival, [to = end_.peer, count, leaves_at = end_.resumes_at] {
      if (to->peer->reset_at < leaves_at) return;
      to->arrived += count;
      to->poll(true);
    });
    return {count};
  }

  void end_writing() override { end_.send_error(net::Transfer::kEndOfStream); }
  void reset_on_close() override { end_.resets = true; }
  void set_handler(net::SocketHandler& handler) override { end_.handler = &handler; }
  void watch(bool reads, bool writes) override {
    end_.reads = reads;
    end_.writes = writes;
    end_.poll();
  }
  [[nodiscard]] std::string peer() const override { return "a model"; }
  [[nodiscard]] int descriptor() const override { return descriptor_; }

 private:
  End& end_;
  int descriptor_;
};

Network::Network(World& world) : world_(world) {}
Network::~Network() = default;

void Network::tear_down() {
  for (const auto& end : ends_) end->is_torn_down = true;
}

Network::SocketPair Network::connect(Thread& near, Thread& far, const Path& path, const Path& own_path) {
  End& a = *ends_.emplace_back(std::make_unique<End>(world_, near, path, own_path));
  End& b = *ends_.emplace_back(std::make_unique<End>(world_, far, path, own_path));
  a.peer = &b;
  b.peer = &a;
  const int last = static_cast<int>(ends_.size()) - 1;
  return {std::make_unique<Socket>(a, last - 1), std::make_unique<Socket>(b, last), b.is_closed};
}

std::unique_ptr<net::Socket> Network::pass_on(int descriptor, Thread& to) {
  End& end = *ends_.at(descriptor);
  end.thread = &to;
  end.reads = end.writes = end.polling = false;
  return std::make_unique<Socket>(end, descriptor);
}

}  // namespace ketamux::simulation
