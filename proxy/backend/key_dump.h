// Reads all keys of one server by `lru_crawler metadump hash`, on a connection of its own.
//
// It never makes the server wait. memcached 1.6.18 and older hold an item lock while their reader is slow, which stalls
// their clients, and no release grows its hash table meanwhile.
#pragma once

#include "proxy/backend/credentials.h"
#include "proxy/base/task.h"
#include "proxy/net/alarm.h"
#include "proxy/net/thread_context.h"
#include "proxy/protocol/dump_line.h"
#include "proxy/protocol/server_version.h"

namespace ketamux::backend {

class KeyDump final : private net::SocketHandler {
 public:
  struct Outcome {
    enum class Kind : uint8_t {
      whole,
      busy,     // with another crawl, or its hash table is growing
      broken,   // the connection is, perhaps after some keys
      refused,  // as it will be the next time
    };

    Kind kind;
    std::string cause;
  };

  // `take` gets each line.
  KeyDump(net::ThreadContext& thread, std::optional<protocol::ServerVersion> version,
          std::function<void(const protocol::DumpLine&)> take)
      : thread_(thread), version_(version), take_(std::move(take)), is_ready_(thread.loop) {}
  ~KeyDump();

  // Once. `patience` is the longest silence.
  base::Task<Outcome> run(net::Endpoint endpoint, Credentials credentials, net::Duration patience);

  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  void on_readable() override { is_ready_.raise(); }
  void on_writable() override { is_ready_.raise(); }
  std::optional<Outcome> exchange(net::Socket& socket);
  std::optional<Outcome> take_line(std::string_view line);

  net::ThreadContext& thread_;
  std::optional<protocol::ServerVersion> version_;
  std::function<void(const protocol::DumpLine&)> take_;
  base::Signal is_ready_;
  std::shared_ptr<const security::Login> login_;  // until it is sent
  std::unique_ptr<net::Socket> socket_;
  bool has_server_ended_ = false;
  std::optional<net::Time> read_at_;
  std::string output_;
  std::string input_;
};

}  // namespace ketamux::backend
