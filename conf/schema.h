// Every configuration key, with its type and range.
#pragma once

#include "conf/config.h"
#include "conf/document.h"

namespace ketamux::conf {

// Throws Mistake.
Config read_config(const NodePtr& root);

}  // namespace ketamux::conf
