#include "proxy/control/health/name_watch.h"

#include <algorithm>

namespace ketamux::control {

NameWatch::NameWatch(net::Loop& loop, net::Resolver& resolver, conf::Address address, std::vector<net::Endpoint> known,
                     std::function<void()> on_answer)
    : resolver_(resolver),
      address_(std::move(address)),
      on_answer_(std::move(on_answer)),
      endpoints_(std::move(known)),
      timer_(loop.make_timer([this] { look_up(); })) {
  const auto literal = net::Endpoint::literal(address_.host, address_.port);
  is_name_ = !literal;
  if (literal) endpoints_ = {*literal};
}

void NameWatch::set_interval(net::Duration interval) {
  if (std::exchange(interval_, interval) != interval && is_name_) timer_->start(interval_);
}

void NameWatch::look_up() {
  if (!is_name_ || std::exchange(is_looking_, true)) return;
  if (address_.leads_nowhere()) return take({.error = "no backend has been discovered yet"});
  resolver_.resolve(address_.host, address_.port,
                    alive_.guard([this](net::Resolution resolution) { take(std::move(resolution)); }));
}

void NameWatch::take(net::Resolution resolution) {
  is_looking_ = false;
  timer_->start(interval_);
  error_ = std::move(resolution.error);
  if (!resolution.endpoints.empty()) {
    endpoints_ = std::move(resolution.endpoints);
    unknown_family_ = resolution.unknown_family;
  }
  on_answer_();
}

bool NameWatch::rules_out(const net::Endpoint& endpoint) const {
  return !endpoints_.empty() && endpoint.family() != unknown_family_ && std::ranges::count(endpoints_, endpoint) == 0;
}

bool NameWatch::has_several_addresses() const {
  return std::ranges::adjacent_find(endpoints_, {}, &net::Endpoint::family) != endpoints_.end();
}

}  // namespace ketamux::control
