// JSON with comments and trailing commas, as a tree whose nodes know their place. Keys keep their letter case.
#pragma once

#include <string_view>

#include "conf/document.h"

namespace ketamux::conf {

// Numbers, `true` and `false` become their text. Throws Mistake.
NodePtr parse_json(std::string text);

// Null if there is none, or if `object` is something else.
const Node* member(const Node& object, std::string_view key);

}  // namespace ketamux::conf
