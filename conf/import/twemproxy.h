// Converts a twemproxy (nutcracker) file.
#pragma once

#include "conf/document.h"
#include "conf/import/import.h"

namespace ketamux::conf {

// Throws Mistake, also if no pool can be converted.
Imported import_twemproxy(const NodePtr& root);

}  // namespace ketamux::conf
