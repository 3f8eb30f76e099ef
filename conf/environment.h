// Replaces ${NAME} and ${NAME:-default} in a document's values. `$${` stands for `${`.
//
// The YAML has been parsed by then, so a variable can hold any text, and stays within its one value.
#pragma once

#include "conf/document.h"

namespace ketamux::conf {

// Throws Mistake.
NodePtr expand_environment(const NodePtr& root);

}  // namespace ketamux::conf
