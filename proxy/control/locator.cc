#include "proxy/control/locator.h"

#include <algorithm>

namespace ketamux::control {

Locator::Locator(net::Loop& loop, net::Resolver& resolver, conf::Address address, std::vector<net::Endpoint> known,
                 std::function<void()> on_answer)
    : resolver_(resolver),
      address_(std::move(address)),
      on_answer_(std::move(on_answer)),
      endpoints_(std::move(known)),
      timer_(loop.make_timer([this] { look_up(); })) {
  const auto literal = net::Endpoint::literal(address_.host, address_.port);
  is_name_ = !literal;
  if (literal) endpoints_ = {*literal};
  was_looked_up_ = !endpoints_.empty();
}

void Locator::set_interval(net::Duration interval) {
  if (std::exchange(interval_, interval) != interval && is_name_ && was_looked_up_) timer_->start(interval_);
}

void Locator::look_up() {
  if (!is_name_ || lookup_) return;
  lookup_ = std::make_shared<Locator*>(this);
  resolver_.resolve(address_.host, address_.port, [weak = std::weak_ptr(lookup_)](net::Resolution resolution) {
    if (const auto self = weak.lock()) (*self)->take(std::move(resolution));
  });
}

// A name may have several addresses, such as localhost, with a server on only one.
void Locator::failed() {
  if (!settled_ && endpoints_.size() > 1) std::rotate(endpoints_.begin(), endpoints_.begin() + 1, endpoints_.end());
  look_up();
}

void Locator::take(net::Resolution resolution) {
  lookup_.reset();
  was_looked_up_ = true;
  timer_->start(interval_);
  error_ = std::move(resolution.error);
  std::vector<net::Endpoint>& found = resolution.endpoints;
  const auto in_use = endpoints_.empty() ? found.end() : std::ranges::find(found, endpoints_.front());
  if (in_use != found.end()) {
    std::rotate(found.begin(), in_use, found.end());
    endpoints_ = std::move(found);
    moved_to_.clear();
  } else if (!found.empty()) {
    (settled_ ? moved_to_ : endpoints_) = std::move(found);
  }
  on_answer_();
}

}  // namespace ketamux::control
