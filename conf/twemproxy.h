// Converts a twemproxy (nutcracker) file.
#pragma once

#include <string>
#include <vector>

#include "conf/document.h"

namespace ketamux::conf {

struct Imported {
  std::string yaml;
  std::vector<std::string> notes;  // what has no equal, and what became of it
};

// Throws Mistake, also if no pool can be converted.
Imported import_twemproxy(const NodePtr& root);

}  // namespace ketamux::conf
