#include "proxy/control/standalone.h"

#include "conf/changes.h"

namespace ketamux::control {

Standalone::Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance)
    : pools_(pools),
      planner_(pools, *this, offloaders.for_views),
      proposer_(pools, planner_, *this, offloaders.for_reloads, &history_) {
  publish_inheritance(pools, config, inheritance);
  if (!inheritance.state) {
    history_.add(*config);
    return;
  }
  history_ = inheritance.state->history;
  file_ = std::move(config);
  planner_.begin_serving();
}

void Standalone::start(Done started) {
  const bool is_changed = file_ && !conf::describe_changes(pools_.config(), *file_).empty();
  proposer_.reconfigure(std::exchange(file_, nullptr), [this, is_changed, started](const std::string& summary) {
    if (is_changed) pools_.events().add(log::Level::info, "the file has changed since the last process: " + summary);
    started();
  });
  planner_.start();
  proposer_.start();
}

void Standalone::reconfigure(ConfigPtr config, std::string occasion, Done done) {
  proposer_.reconfigure(std::move(config), [this, occasion, done = std::move(done)](const std::string& summary) {
    pools_.events().add(log::Level::info, occasion + ": " + summary);
    done();
  });
}

void Standalone::set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) {
  planner_.set_drained(pool, backend, drained);
  planner_.when_in_effect([outcome = std::move(outcome)] { outcome(""); });
}

std::vector<net::Endpoint> Standalone::where_moved(const Monitor& monitor) {
  return monitor.has_moved() ? monitor.name_leads_to() : std::vector<net::Endpoint>();
}

base::Task<> Standalone::enact(pool::View view) {
  if (view.config != pools_.view().config) history_.add(*view.config);
  pools_.publish(std::move(view));
  co_await pools_.wait_until_adopted();
}

}  // namespace ketamux::control
