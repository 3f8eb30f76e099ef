// What the parts of one member share.
#pragma once

#include "proxy/control/view_source.h"
#include "proxy/fleet/records.h"
#include "proxy/net/alarm.h"

namespace ketamux::fleet {

struct Context {
  [[nodiscard]] net::Loop& loop() const { return pools.loop(); }
  [[nodiscard]] base::MemoryPool& memory() const { return pools.memory(); }
  // Anything that a member knows has changed: of its servers, its session or the store.
  [[nodiscard]] base::Broadcast& news() const { return pools.context().news; }
  // How often things are renewed or looked at again.
  [[nodiscard]] net::Duration tick() const { return settings.lease / 5; }
  // For how long a renewal or a mark may be relied on. The rest allows for clocks that run at different speeds.
  [[nodiscard]] net::Duration reliable_span() const { return settings.lease * 9 / 10; }

  control::Pools& pools;
  Store& store;
  control::Offloaders offloaders;
  const conf::Fleet settings;  // with the member's name filled in
  const Keys keys{settings.name};
  control::ConfigPtr file;  // this member's own, whose layout may not be the fleet's
};

inline base::Task<> sleep_for(Context& context, net::Duration span) {
  net::Alarm alarm(context.loop(), span);
  co_await alarm.wait();
}

}  // namespace ketamux::fleet
