// Reads single values from text. Each parser throws std::invalid_argument with a message for the user.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ketamux::conf {

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most);
uint64_t parse_size(std::string_view text, uint64_t least, uint64_t most);
std::chrono::milliseconds parse_duration(std::string_view text, std::chrono::milliseconds least,
                                         std::chrono::milliseconds most);
// A number above 0 and up to 1, or a percentage.
double parse_share(std::string_view text);
unsigned parse_mode(std::string_view text);
bool parse_flag(std::string_view text);
// The index of `text` among `choices`, in any letter case.
size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);

std::string format_size(uint64_t bytes);
std::string format_duration(std::chrono::milliseconds duration);

// "did you mean ...?" if one of `choices` is close to `text`, else a list of them.
std::string suggest(std::string_view text, std::span<const std::string_view> choices);
// The user's text made safe and short for a message.
std::string quote(std::string_view text);
std::string lower_case(std::string_view text);
bool has_control_bytes(std::string_view text);

constexpr size_t kMaxNameBytes = 300;
inline bool is_name(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes && !has_control_bytes(text);
}

}  // namespace ketamux::conf
