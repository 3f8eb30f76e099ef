// YAML may be saved as UTF-8, UTF-16 or UTF-32. The checks that read the text beside the parser need one form.
#pragma once

#include <string>

namespace ketamux::conf {

// Without a byte order mark. Throws Mistake.
std::string to_utf8(std::string bytes);

}  // namespace ketamux::conf
