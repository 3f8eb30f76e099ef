// The bodies of the admin port's replies.
#pragma once

#include "proxy/app/admin/figures.h"

namespace ketamux::control {
struct Explanation;
}  // namespace ketamux::control

namespace ketamux::admin {

// These three may run on any thread.
std::string stats_json(const Figures& figures);
std::string metrics_text(const Figures& figures);
std::string metrics_text_with_prefixes(const Figures& figures);

std::string fleet_json(const fleet::Status& status);
std::string explanation_json(const control::Explanation& explanation);
std::string hot_keys_json(const Sources& sources, bool by_bytes);
std::string prefixes_json(const stats::Prefixes::List& list);
std::string slow_requests_json(const Sources& sources);
std::string tap_lines(const stats::Taps::Batch& batch, const control::Pools& pools);
std::string clients_json(size_t count, std::vector<stats::ClientFigures> busiest);
std::string audit_json(const stats::Audit& audit);
// `pool` is null if none takes the key.
std::string locate_json(const control::PoolControl* pool, std::string_view key);

// Bytes as text that JSON and metric labels can hold: UTF-8 as it is, and anything else with \xNN escapes.
std::string as_text(std::string_view bytes);

}  // namespace ketamux::admin
