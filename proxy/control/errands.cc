#include "proxy/control/errands.h"

namespace ketamux::control {

Errands::Errands(net::ThreadContext& thread)
    : thread_(thread), connection_(thread, uncounted_, [this](const Fault& fault) { last_fault_ = fault; }) {}

void Errands::aim_at(const std::optional<net::Endpoint>& endpoint, net::Duration timeout) {
  connection_.configure({endpoint, timeout});
}

void Errands::send(const protocol::Command& command, Callback callback) {
  Request::Ptr request = Request::make(thread_.memory, command, command.key, *this);
  request->data.append(command.body);
  connection_.submit(*request);
  errands_.push_back({std::move(request), std::move(callback)});
}

void Errands::on_reply(Request& /*request*/, const protocol::Reply& reply, net::Inbox& /*source*/) {
  finish_oldest(&reply);
}

void Errands::on_failure(Request& /*request*/, Failure /*failure*/) { finish_oldest(nullptr); }

void Errands::finish_oldest(const protocol::Reply* reply) {
  const Errand errand = std::move(errands_.front());
  errands_.pop_front();
  errand.callback(reply);
}

}  // namespace ketamux::control
