#include "proxy/pool/view/view.h"

namespace ketamux::pool {

Placement::Placement(LayoutPtr full, std::vector<ServerId> of_members, ring::LiveSet on_ring)
    : layout(std::move(full)),
      servers(std::move(of_members)),
      live(std::move(on_ring)),
      is_full(live == layout->full()),
      ring(is_full ? layout->ring : layout->ring.rebuilt_with(live)) {}

}  // namespace ketamux::pool
