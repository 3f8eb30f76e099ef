// An item on its way from one backend to another.
#pragma once

#include <optional>

#include "proxy/protocol/text.h"
#include "proxy/routing/step.h"

namespace ketamux::routing {

// Reads the reply to a fetch_command.
class Item final : public Step::Reader {
 public:
  // No copy outlives `flush_due`, when a delayed flush_all ends the original.
  Item(net::ThreadContext& thread, net::Time flush_due)
      : thread_(thread), flush_due_(flush_due), value_(thread.memory, net::Buffer::Use::single_message) {}

  // False for a miss, for an item that is about to end, and for one that is marked to be recached: no copy could carry
  // that mark.
  [[nodiscard]] bool can_be_copied() const { return can_be_copied_; }
  // The fetch took the "you recache this" token, which is meant for a client.
  [[nodiscard]] bool took_token() const { return took_token_; }
  [[nodiscard]] uint64_t cas() const { return cas_; }
  [[nodiscard]] const net::Buffer& value() const { return value_; }
  protocol::Command store_command(std::string_view key, bool only_if_absent, protocol::Line& line) const;

 private:
  bool has_room_for(const protocol::Reply& /*start*/, size_t length) override {
    return length <= thread_.memory.free() / 4;
  }
  void read(const Request& step, const protocol::Reply& reply, net::Inbox& source) override;

  net::ThreadContext& thread_;
  net::Time flush_due_;
  net::Buffer value_;
  uint64_t cas_ = 0;
  uint32_t flags_ = 0;
  int32_t exptime_ = 0;
  bool can_be_copied_ = false;
  bool took_token_ = false;
};

}  // namespace ketamux::routing
