// Reads twemproxy's YAML, where keys may differ only in letter case, `servers` may repeat, and `null` is a name.
#pragma once

#include "conf/document.h"

namespace ketamux::conf {

// A map keeps every repeat of a key. Throws Mistake.
NodePtr parse_twemproxy_document(const std::string& yaml);

}  // namespace ketamux::conf
