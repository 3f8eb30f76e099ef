// What one user may do, on the listeners that know who a client is.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ketamux::conf {

struct Tenant {
  // Bits, in the order of kRightNames.
  enum Right : uint8_t { read = 1, write = 2, flush = 4, list = 8 };
  static constexpr std::array<std::string_view, 4> kRightNames{"read", "write", "flush", "list"};

  [[nodiscard]] bool has_pool(std::string_view name) const {
    return pools.empty() || std::ranges::count(pools, name) != 0;
  }
  [[nodiscard]] bool has_all_keys() const { return std::ranges::count(prefixes, "") != 0; }

  std::vector<std::string> pools;  // none for all
  std::vector<std::string> prefixes{""};
  unsigned rights = read | write;
  uint32_t clients = UINT32_MAX;
  uint32_t rate = 0;  // keys a second; 0 for any
};

// By user.
using Tenants = std::map<std::string, Tenant, std::less<>>;

}  // namespace ketamux::conf
