#include "proxy/routing/item.h"

#include <algorithm>

#include "proxy/protocol/own_commands.h"

namespace ketamux::routing {
namespace {

constexpr int64_t kForEver = INT32_MAX;
// Each memcached counts whole seconds by a clock of its own.
constexpr std::chrono::seconds kClockSlack(2);

}  // namespace

void Item::read(const Request& /*step*/, const protocol::Reply& reply, net::Inbox& source) {
  if (reply.code != protocol::Code::va) return;
  cas_ = reply.cas();
  flags_ = reply.client_flags();
  took_token_ = reply.flag('W').has_value();

  int64_t seconds = protocol::parse_i32(reply.flag('t').value_or("")).value_or(0);
  if (seconds == -1) seconds = kForEver;
  if (const net::Time now = thread_.loop.now(); flush_due_ > now - kClockSlack) {
    seconds = std::min(seconds, std::chrono::floor<std::chrono::seconds>(flush_due_ - now - kClockSlack).count());
  }
  can_be_copied_ = seconds > 0 && !took_token_ && !reply.flag('X') && !reply.flag('Z');
  if (!can_be_copied_) return;

  exptime_ = seconds == kForEver ? 0 : protocol::time_in(seconds);
  source.move_to(value_, reply.body);
}

protocol::Command Item::store_command(std::string_view key, bool only_if_absent, protocol::Line& line) const {
  return protocol::store_command(key, value_.size() - protocol::kCrlf.size(), flags_, exptime_, only_if_absent, line);
}

}  // namespace ketamux::routing
