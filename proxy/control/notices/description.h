// Puts a pool's view into the terms that all proxies share. translator.h goes the other way.
#pragma once

#include "proxy/control/views/report.h"
#include "proxy/notices/news.h"

namespace ketamux::control {

struct Description {
  notices::Id id = 0;
  notices::Ring ring;
  notices::Blobs blobs;
  notices::Identities debts;  // its servers that are out of service, and so miss writes
  bool spreads_keys = false;
};

notices::Id cache_of(const conf::Pool& pool);
// 0 for a pool with a cache_name, which is related to others by that alone.
notices::Id tag_of(const conf::Pool& pool);
notices::Rules rules_of(const pool::RoutedKeys& keys);
pool::RoutedKeys keys_of(const notices::Rules& rules);
notices::Id past_key_of(const notices::Coverage& coverage);

// It remembers the layouts that it has written, since that is slow for a large one.
class Describer {
 public:
  // Pools with the same value can use each other's rings as they are.
  notices::Id file_of(const conf::Pool& settings, const PoolReport& report);
  // Sets the view's ring_version: that of `base` if nothing has changed since, and else the next.
  Description describe(pool::PoolView& view, const conf::Pool& settings, notices::Id file, const notices::Ring* base);
  notices::Spread describe(const pool::Placement& placement, const pool::PoolView& view, notices::Blobs& blobs);

 private:
  notices::Id add_layout(const pool::LayoutPtr& layout, notices::Blobs& blobs);

  std::vector<std::pair<std::weak_ptr<const ring::Layout>, notices::Blobs::value_type>> layouts_;
};

}  // namespace ketamux::control
