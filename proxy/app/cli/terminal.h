// What the admin port says, as text for a terminal.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "conf/plural.h"

namespace ketamux::cli {

using Json = nlohmann::ordered_json;

// A key or a name may hold what a terminal would obey.
inline std::string shown(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "-" : value.dump();
  const std::string text = value;
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_ascii ? text : value.dump(-1, ' ', true);
}

inline std::string counted(const Json& number, std::string_view noun) {
  return conf::plural(number.get<uint64_t>(), noun);
}

inline std::string mebibytes(const Json& bytes) { return fmt::format("{:.1f} MiB", bytes.get<double>() / (1 << 20)); }

// Of a pool in /stats, while it is moving.
inline std::string progress_of(const Json& pool) {
  const std::string copied =
      fmt::format("{} ({}) copied", counted(pool["move_items"], "item"), mebibytes(pool["move_bytes"]));
  if (!pool["move_waits_for"].is_null())
    return fmt::format("{}; waiting, since {}", copied, shown(pool["move_waits_for"]));
  if (pool["move_items_checked"] == 0) return "listing the keys";
  return fmt::format("{}, about {} ({}) and {} s to go", copied, shown(pool["move_items_left"]),
                     mebibytes(pool["move_bytes_left"]), shown(pool["move_seconds_left"]));
}

}  // namespace ketamux::cli
