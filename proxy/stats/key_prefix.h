// Which part of a key says what kind of key it is.
//
// That is the key up to its first separator, but for Django, whose keys are `site:version:name`, often with no site.
// There the name's first word is added.
#pragma once

#include <algorithm>
#include <string_view>

namespace ketamux::stats {

// Each is empty if the key has none.
struct KeyPrefix {
  std::string_view plain;   // `site:`, or with no site `:1:`
  std::string_view number;  // what follows the site: a version, or as in `user:7:name` an id
  std::string_view longer;  // `site:1:user:`
};

// Up to the separator; but where an id comes before that, or there is none, up to the first punctuation mark.
inline size_t length_of_first_word(std::string_view name, std::string_view separator) {
  const size_t id = name.find_first_of("0123456789");
  if (const size_t end = name.find(separator); end < id) return end + separator.size();
  const size_t mark = name.find_first_of("._-/|", 1);
  return mark < id ? mark + 1 : 0;
}

inline KeyPrefix prefix_of(std::string_view key, std::string_view separator) {
  constexpr size_t kLongestPrefix = 64;
  key = key.substr(0, kLongestPrefix);
  const size_t site = key.find(separator);
  if (site == std::string_view::npos) return {};
  const size_t start = site + separator.size();
  const size_t end =
      std::find_if(key.begin() + start, key.end(), [](char c) { return c < '0' || c > '9'; }) - key.begin();
  if (end == start || !key.substr(end).starts_with(separator)) return {key.substr(0, start)};
  const size_t name = end + separator.size();
  const size_t word = length_of_first_word(key.substr(name), separator);
  return {key.substr(0, site == 0 ? name : start), key.substr(start, end - start),
          key.substr(0, word == 0 ? 0 : name + word)};
}

}  // namespace ketamux::stats
