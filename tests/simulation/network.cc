#include "tests/simulation/network.h"

#include <array>

namespace ketamux::simulation {
namespace {

constexpr size_t kWindow = 48 << 10;

// One end of a connection, which outlives its socket while bytes are on their way.
struct End : std::enable_shared_from_this<End> {
  End(Thread& owner, const Path& way) : thread(owner), path(way) {}

  [[nodiscard]] bool is_readable() const { return reads && (!received.empty() || error != 0); }
  [[nodiscard]] bool is_writable() const { return writes && (unread_by_peer < kWindow || error > 0); }

  // Level-triggered, like epoll.
  void poll() {
    if (polling || (!is_readable() && !is_writable())) return;
    polling = true;
    thread.run_at(thread.now() + thread.world().up_to(30us), [self = shared_from_this()] {
      self->polling = false;
      if (self->is_readable()) self->handler->on_readable();
      if (self->is_writable()) self->handler->on_writable();
      self->poll();
    });
  }

  // After a partition, each connection takes its own time to get going again.
  void transmit(std::function<void(End&)> arrival) {
    World& world = thread.world();
    const Time start = world.now() < path.cut_until ? path.cut_until + retransmit_delay : world.now();
    last_arrival = std::max(last_arrival, start + world.up_to(path.latency));
    world.at(last_arrival, [to = peer.lock(), arrival = std::move(arrival)] {
      if (!to) return;
      arrival(*to);
      to->poll();
    });
  }

  Thread& thread;
  const Path& path;
  const Duration retransmit_delay = thread.world().up_to(thread.world().one_in(2) ? 400ms : 1ms);
  std::weak_ptr<End> peer;
  net::SocketHandler* handler = nullptr;
  std::string received;
  int error = 0;
  size_t unread_by_peer = 0;
  Time last_arrival;
  bool reads = false;
  bool writes = false;
  bool polling = false;
};

class SimulatedSocket final : public net::Socket {
 public:
  explicit SimulatedSocket(std::shared_ptr<End> end) : end_(std::move(end)) {}
  ~SimulatedSocket() override {
    watch(false, false);
    end_->transmit([](End& to) { to.error = ECONNRESET; });
  }

  net::Transfer read(std::span<char> into) override {
    if (end_->received.empty()) return {0, end_->error};
    World& world = end_->thread.world();
    const size_t most = world.one_in(8) ? 1 + world.below(40) : into.size();
    const size_t count = end_->received.copy(into.data(), std::min(most, into.size()));
    end_->received.erase(0, count);
    if (const auto peer = end_->peer.lock()) {
      peer->unread_by_peer -= count;
      peer->poll();
    }
    return {count};
  }

  net::Transfer write(std::span<const iovec> pieces) override {
    if (end_->error > 0) return {0, EPIPE};
    std::string bytes;
    for (const iovec& piece : pieces) {
      const size_t room = kWindow - end_->unread_by_peer - bytes.size();
      bytes.append(static_cast<const char*>(piece.iov_base), std::min(piece.iov_len, room));
    }
    end_->unread_by_peer += bytes.size();
    if (!bytes.empty()) end_->transmit([bytes](End& to) { to.received += bytes; });
    return {bytes.size()};
  }

  void end_writing() override {
    end_->transmit([](End& to) { to.error = net::Transfer::kEndOfStream; });
  }
  void reset_on_close() override {}
  void set_handler(net::SocketHandler& handler) override { end_->handler = &handler; }
  void watch(bool reads, bool writes) override {
    end_->reads = reads;
    end_->writes = writes;
    end_->poll();
  }
  [[nodiscard]] std::string peer() const override { return "a model"; }
  [[nodiscard]] int descriptor() const override { return -1; }

 private:
  std::shared_ptr<End> end_;
};

}  // namespace

SocketPair connect(Thread& near, Thread& far, const Path& path) {
  const auto a = std::make_shared<End>(near, path);
  const auto b = std::make_shared<End>(far, path);
  a->peer = b;
  b->peer = a;
  return {std::make_unique<SimulatedSocket>(a), std::make_unique<SimulatedSocket>(b)};
}

Peer::Peer(std::unique_ptr<net::Socket> socket) : socket_(std::move(socket)) {
  socket_->set_handler(*this);
  socket_->watch(true, false);
}

void Peer::send(std::string_view bytes) {
  if (!socket_) return;
  output_ += bytes;
  const iovec piece{output_.data(), output_.size()};
  const net::Transfer written = socket_->write({&piece, 1});
  output_.erase(0, written.error == 0 ? written.bytes : output_.size());
  socket_->watch(reading_, !output_.empty());
}

void Peer::set_reading(bool reading) {
  reading_ = reading;
  send("");
}

void Peer::on_readable() {
  std::array<char, 16 << 10> bytes;
  const net::Transfer got = socket_->read(bytes);
  input_.append(bytes.data(), got.bytes);
  got.error == 0 ? on_input() : on_end();
}

}  // namespace ketamux::simulation
