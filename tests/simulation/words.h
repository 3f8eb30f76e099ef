// The models' own reading and writing of protocol lines, so that they share no mistake with the proxy's.
#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/simulation/byte_queue.h"
#include "tests/simulation/check.h"

namespace ketamux::simulation {

using Words = std::span<const std::string_view>;

// Like memcached, it takes a run of spaces for one.
inline void split(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  for (size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end != line.size() && line[end] != ' ') continue;
    if (end != start) words.emplace_back(&line[start], end - start);
    start = end + 1;
  }
}

inline bool starts_with_digit(std::string_view text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

template <typename Number = uint64_t>
Number number_in(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  require(error == std::errc() && end == word.end(), "'{}' stood where a number belongs", word);
  return number;
}

// What follows the letter of a meta flag.
inline std::optional<std::string_view> flag_in(Words flags, char letter) {
  for (const std::string_view flag : flags) {
    if (flag[0] == letter) return flag.substr(1);
  }
  return std::nullopt;
}

inline ByteQueue& operator<<(ByteQueue& queue, std::string_view text) {
  queue.append(text);
  return queue;
}

inline ByteQueue& operator<<(ByteQueue& queue, std::integral auto number) {
  std::array<char, 24> digits;
  return queue << std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

}  // namespace ketamux::simulation
