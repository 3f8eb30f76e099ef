#include "proxy/control/views/history.h"

#include <doctest/doctest.h>

namespace ketamux::control {

TEST_CASE("a removed source keeps its floor when a later epoch repeats the one that laid it") {
  constexpr pool::ServerId kStaying{1};
  constexpr pool::ServerId kRemoved{2};
  conf::Config config{.pools = {{.backends = {{{"/a"}, "a"}, {{"/b"}, "b"}}}}, .routes = {{"", 0}}};
  const auto keys = std::make_shared<pool::RoutedKeys>(config, 0);
  const pool::Placement both(std::make_shared<ring::Layout>(config.pools[0].layout()), {kStaying, kRemoved},
                             {true, true});
  config.pools[0].backends.pop_back();
  pool::PoolView view{{std::make_shared<ring::Layout>(config.pools[0].layout()), {kStaying}, {true}}, keys};
  view.servers = {{kStaying, {}}, {kRemoved, {}}};
  const freshness::Floor older{.serial = 1, .cas = 10};
  const freshness::Floor newer{.serial = 2, .cas = 20};
  view.past = {{both, {}, keys, {{kStaying, newer}}}, {both, {}, keys, {{kStaying, older}, {kRemoved, older}}}};

  update_floors(pool::PoolView(view), {.servers = {{kStaying, {}}, {kRemoved, {}}}}, view);
  CHECK(floors_of(view, kRemoved) == std::vector{older});
}

}  // namespace ketamux::control
