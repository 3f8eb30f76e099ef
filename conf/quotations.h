// Finds a quotation mark that lacks its partner. yaml-cpp lets it swallow the lines below, up to the next such mark or
// the end of the file.
#pragma once

#include <string_view>

namespace ketamux::conf {

// `start` is the offset at which the parser found a scalar. Throws Mistake if that is a quotation which is still open
// at the end of the text, or at a line that is not indented enough to continue it.
void refuse_open_quotation(std::string_view yaml, size_t start);

}  // namespace ketamux::conf
