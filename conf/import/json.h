// JSON with comments and trailing commas, as a tree whose nodes know their place. Keys keep their letter case.
#pragma once

#include "conf/document.h"

namespace ketamux::conf {

// Numbers, `true` and `false` become their text. Throws Mistake.
NodePtr parse_json(std::string text);

}  // namespace ketamux::conf
