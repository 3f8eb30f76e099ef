// The running process's side of a takeover. Until it has told the successor to serve it gives nothing up, and so can
// go on whatever becomes of that one.
#pragma once

#include "proxy/app/process/takeover_line.h"
#include "proxy/app/process/workers.h"
#include "proxy/control/view_source.h"

namespace ketamux::process {

class TakeoverOffer {
 public:
  struct Assets {
    const std::shared_ptr<const Sockets>& sockets;
    control::Pools& pools;
    control::ViewSource& view_source;
    Workers& workers;
  };

  // `inherited` is the meeting socket of the process before, if any. When `on_taken` is called the workers' threads
  // have ended. The successor waits for the end of that turn of the loop.
  TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited, Assets assets,
                std::function<void()> on_taken);

 private:
  void greet(net::Descriptor successor);
  void pause();
  void hand_over();
  // Runs a step, and goes on without the successor if that throws.
  void attempt(const std::function<void()>& step);
  void go_on(std::string_view why);

  net::EventLoop& loop_;
  SocketPtr meeting_;
  Assets assets_;
  std::function<void()> on_taken_;
  std::optional<net::Acceptor> acceptor_;
  std::optional<TakeoverLine> successor_;
  std::optional<control::Pause> pause_;
  std::chrono::steady_clock::time_point paused_at_;
  std::unique_ptr<net::Timer> deadline_;
  base::Alive alive_;
};

}  // namespace ketamux::process
