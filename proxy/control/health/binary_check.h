// Finds out whether a server that does not answer text wants the binary protocol. Such a server waits for the rest of a
// packet, which looks like a timeout.
#pragma once

#include "proxy/backend/credentials.h"
#include "proxy/backend/failure.h"
#include "proxy/base/signal.h"
#include "proxy/base/task.h"
#include "proxy/net/thread_context.h"

namespace ketamux::control {

class BinaryCheck final : private net::SocketHandler {
 public:
  struct Finding {
    Failure failure;
    std::string_view detail;
  };

  explicit BinaryCheck(net::ThreadContext& thread) : thread_(thread), is_ready_(thread.loop) {}

  // On a connection of its own. Nothing if the server is silent there too, or takes text as well.
  base::Task<std::optional<Finding>> run(net::Endpoint endpoint, backend::Credentials credentials,
                                         net::Duration patience);
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  void on_readable() override { is_ready_.raise(); }
  void on_writable() override { is_ready_.raise(); }
  // False when no more is to come.
  bool exchange(net::Socket& socket);

  net::ThreadContext& thread_;
  base::Signal is_ready_;
  std::string output_;
  std::string input_;
};

}  // namespace ketamux::control
