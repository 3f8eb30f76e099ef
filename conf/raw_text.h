// Looks at a file's text beside the parser, for mistakes that yaml-cpp lets pass or misreports. All throw Mistake.
#pragma once

#include <string>
#include <string_view>

namespace ketamux::conf {

// Of UTF-8, at the start.
void drop_byte_order_mark(std::string& text);

// YAML may be saved as UTF-8, UTF-16 or UTF-32, and the checks need one form: UTF-8 without a byte order mark.
std::string to_utf8(std::string bytes);

// yaml-cpp reports these as some other error, or lets them change the structure without a word.
void refuse_odd_spaces(const std::string& yaml);

// yaml-cpp lets a quotation mark that lacks its partner swallow the lines below, up to the next such mark or the end of
// the file. `start` is the offset at which the parser found a scalar. It is refused if it is a quotation which is still
// open at the end of the text, or at a line that is not indented enough to continue it.
void refuse_open_quotation(std::string_view yaml, size_t start);

}  // namespace ketamux::conf
