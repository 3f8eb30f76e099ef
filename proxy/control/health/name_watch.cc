#include "proxy/control/health/name_watch.h"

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
  resolver_.resolve(address_.host, address_.port,
                    alive_.guard([this](net::Resolution resolution) { take(std::move(resolution)); }));
}

void NameWatch::take(net::Resolution resolution) {
  is_looking_ = false;
  timer_->start(interval_);
  error_ = std::move(resolution.error);
  if (!resolution.endpoints.empty()) endpoints_ = std::move(resolution.endpoints);
  on_answer_();
}

}  // namespace ketamux::control
