// What the JSON documents are written with.
#pragma once

#include <nlohmann/json.hpp>

#include "proxy/app/admin/documents.h"

namespace ketamux::admin {

using Json = nlohmann::ordered_json;

inline std::string dump(const Json& document) { return document.dump(2) + '\n'; }

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(as_text(text)); }

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// Where a key goes, by the view that the workers route by. `pool` is null if none takes the key.
Json location_of(const control::PoolControl* pool, std::string_view key);

}  // namespace ketamux::admin
