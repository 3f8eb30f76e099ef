// The dashboard's files, built into the binary.
#pragma once

#include <optional>
#include <string_view>

namespace ketamux::admin {

struct Asset {
  std::string_view text;
  const char* type;
};

// The empty name stands for index.html.
std::optional<Asset> find_asset(std::string_view name);

}  // namespace ketamux::admin
