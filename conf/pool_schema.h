// The keys of a pool, which also stand at the top level.
#pragma once

#include <optional>
#include <vector>

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

// Its methods throw Mistake.
class PoolReader {
 public:
  explicit PoolReader(Pool inherited) : pool(std::move(inherited)) {}

  // They refer to this reader.
  std::vector<Setting::Field> fields();
  [[nodiscard]] bool has_backends() const { return backends_.has_value(); }
  // Comes last, because backends depend on the ring's style and are checked against every listener.
  void read_backends(const std::vector<Address>& own_addresses);

  Pool pool;
  bool has_own_cache_name = false;
  // These are read once all pools are known, and are not inherited.
  std::optional<Setting> mirror;
  std::optional<Setting> invalidate;

 private:
  std::optional<Setting> backends_;
};

}  // namespace ketamux::conf
