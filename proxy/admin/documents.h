// The bodies of the admin port's replies.
#pragma once

#include "proxy/admin/figures.h"

namespace ketamux::admin {

// These two may run on any thread.
std::string stats_json(const Figures& figures);
std::string metrics_text(const Figures& figures);

std::string fleet_json(const fleet::Status& status);
std::string hot_keys_json(const Sources& sources);
// `pool` is null if none takes the key.
std::string locate_json(const control::PoolControl* pool, std::string_view key);

// Bytes as text that JSON and metric labels can hold: UTF-8 as it is, and anything else with \xNN escapes.
std::string as_text(std::string_view bytes);

}  // namespace ketamux::admin
