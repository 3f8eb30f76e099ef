#include "proxy/backend/errands.h"

namespace ketamux::backend {

void Errands::send(const protocol::Command& command, Callback callback) {
  Request::Ptr request = Request::make(pool_, command, command.key, *this);
  request->is_errand = true;
  request->data.append(command.body);
  connection_.submit(*request);
  errands_.push_back({std::move(request), std::move(callback)});
}

void Errands::on_reply(Request& /*request*/, const protocol::Reply& reply, net::Inbox& /*source*/) {
  finish_oldest({reply.code == protocol::Code::error ? nullptr : &reply, Failure::refused});
}

void Errands::on_failure(Request& /*request*/, Failure failure) { finish_oldest({nullptr, failure}); }

void Errands::finish_oldest(const Outcome& outcome) {
  const Errand errand = std::move(errands_.front());
  errands_.pop_front();
  errand.callback(outcome);
}

}  // namespace ketamux::backend
