// A connected, non-blocking stream. With Loop, this is the seam that a simulation replaces.
#pragma once

#include <sys/uio.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace ketamux::net {

// No bytes and no error: try again when the socket is ready.
struct Transfer {
  static constexpr int kEndOfStream = -1;

  size_t bytes = 0;
  int error = 0;  // an errno, or kEndOfStream
};

inline bool is_closed_by_peer(int error) {
  return error == Transfer::kEndOfStream || error == ECONNRESET || error == EPIPE;
}

class SocketHandler {
 public:
  virtual void on_readable() = 0;
  virtual void on_writable() = 0;

 protected:
  ~SocketHandler() = default;
};

// A handler may destroy its socket from within a call.
class Socket {
 public:
  virtual ~Socket() = default;

  virtual Transfer read(std::span<char> into) = 0;
  virtual Transfer write(std::span<const iovec> pieces) = 0;
  // The peer reads to the end of what was written, and then sees the end of the stream.
  virtual void end_writing() = 0;
  // Makes the destructor reset the connection, so that the kernel drops what it has not yet delivered.
  virtual void reset_on_close() = 0;
  virtual void set_handler(SocketHandler& handler) = 0;
  // Costs nothing unless it is a change.
  virtual void watch(bool reads, bool writes) = 0;
  [[nodiscard]] virtual std::string peer() const = 0;
  // Those in the peer's certificate.
  [[nodiscard]] virtual std::vector<std::string> certified_names() const { return {}; }
  // Negative if no other process could go on with it.
  [[nodiscard]] virtual int descriptor() const = 0;
  // Of messages that are under way, outside the kernel.
  [[nodiscard]] virtual size_t bytes_held() const { return 0; }
  // What lies behind an EPROTO.
  [[nodiscard]] virtual std::string_view trouble() const { return {}; }
};

}  // namespace ketamux::net
