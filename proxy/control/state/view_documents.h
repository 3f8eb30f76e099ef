// A view and a layout as documents. Times are stored as nanoseconds since 1970, by way of Loop::calendar_offset().
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "proxy/net/loop.h"
#include "proxy/pool/view/view.h"

namespace ketamux::state {

nlohmann::json write_layout(const conf::Config& config);
// A config that has nothing but that layout.
conf::Config read_layout(const nlohmann::json& document);
uint64_t layout_hash(const conf::Config& config);

nlohmann::json write_view(const pool::View& view, net::Duration calendar_offset);

// Reads one view after another, on any one thread. What a view has in common with the last is shared with it, because
// rings are slow to build and workers take an unchanged pool by its address.
class ViewReader {
 public:
  explicit ViewReader(net::Duration calendar_offset) : offset_(calendar_offset) {}

  // Its config has nothing but the layout.
  pool::View read(const nlohmann::json& document);
  // Offers the rings of a view that came another way.
  void learn_rings(const pool::View& view);

 private:
  struct KnownRing {
    pool::LayoutPtr layout;
    pool::LayoutPtr lender;  // null if it stands alone
  };
  struct Known {
    std::map<uint64_t, std::shared_ptr<const conf::Config>> configs;
    std::map<uint64_t, std::shared_ptr<const pool::PoolView>> pools;
    std::vector<KnownRing> rings;
  };

  pool::View read_end(const nlohmann::json& document);
  std::shared_ptr<const pool::PoolView> read_pool(const nlohmann::json& document);
  pool::LayoutPtr read_ring(const nlohmann::json& document, const pool::LayoutPtr& present);
  void keep_rings(const pool::PoolView& view);

  net::Duration offset_;
  Known known_;
  Known used_;  // by the view that is being read
};

}  // namespace ketamux::state
