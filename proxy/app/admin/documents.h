// The bodies of the admin port's replies, and what they are written with.
#pragma once

#include <nlohmann/json.hpp>

#include "proxy/app/admin/figures.h"
#include "proxy/control/explanation.h"

namespace ketamux::admin {

using Json = nlohmann::ordered_json;

// These three may run on any thread.
std::string stats_json(const Figures& figures);
std::string metrics_text(const Figures& figures);
std::string metrics_text_with_prefixes(const Figures& figures);

std::string fleet_json(const fleet::Status& status, const Watch& watch);
std::string explanation_json(const control::Explanation& explanation);
std::string hot_keys_json(const Sources& sources, bool by_bytes);
std::string prefixes_json(const stats::Prefixes::List& list);
std::string slow_requests_json(const Sources& sources);
std::string tap_lines(const stats::Taps::Batch& batch, const control::Pools& pools);
std::string clients_json(size_t count, std::vector<stats::ClientFigures> busiest);
std::string audit_json(const stats::Audit& audit);
// Where a key goes, by the view that the workers route by. `pool` is null if none takes the key.
Json location_of(const control::PoolControl* pool, std::string_view key);

// Bytes as text that JSON and metric labels can hold: UTF-8 as it is, and anything else with \xNN escapes.
std::string as_text(std::string_view bytes);

inline std::string dump(const Json& document) { return document.dump(2) + '\n'; }

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(as_text(text)); }

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace ketamux::admin
