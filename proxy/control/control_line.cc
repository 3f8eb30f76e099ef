#include "proxy/control/control_line.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {

void ControlLine::read_floor(std::function<void(std::optional<freshness::Floor>)> callback) {
  // If the store fails, an older marker may still be there, and would give a floor that is too low.
  const auto stored = std::make_shared<bool>(false);
  send(protocol::kStoreMarker, [stored](const auto& outcome) {
    *stored = outcome.reply != nullptr && outcome.reply->code == protocol::Code::stored;
  });
  send(protocol::kReadMarker, [stored, callback = std::move(callback)](const auto& outcome) {
    const bool read = *stored && outcome.reply != nullptr && !outcome.reply->is_miss();
    callback(read ? std::optional(freshness::floor_below(outcome.reply->cas())) : std::nullopt);
  });
}

// A delete or flush that ran late would only cost misses, but there is no reason to let the kernel keep trying.
void ControlLine::on_fault(const Fault& fault, const backend::Exchange& /*exchange*/,
                           std::unique_ptr<net::Socket> socket) {
  last_fault_ = fault;
  if (socket) socket->reset_on_close();
}

}  // namespace ketamux::control
