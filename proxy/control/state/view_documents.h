// A view and a layout as documents. Times are stored as nanoseconds since 1970, by way of Loop::calendar_offset().
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proxy/net/loop.h"
#include "proxy/pool/view/view.h"

namespace ketamux::state {

nlohmann::json write_layout(const conf::Config& config);
// A config that has nothing but that layout.
conf::Config read_layout(const nlohmann::json& document);
uint64_t layout_hash(const conf::Config& config);

nlohmann::json write_view(const pool::View& view, net::Duration calendar_offset);

// Its config has nothing but the layout. A view of format 1 has its floors in its pools' standings.
pool::View read_view(const nlohmann::json& document, net::Duration calendar_offset);

// A ring's settings and members, for a board.
std::string write_ring(const ring::Settings& settings, const std::vector<ring::Member>& members);
// Nothing if it is damaged.
std::optional<std::pair<ring::Settings, std::vector<ring::Member>>> read_ring(std::string_view text);

}  // namespace ketamux::state
