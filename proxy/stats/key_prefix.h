// Which part of a key says what kind of key it is.
//
// That is the key up to its first separator, but for Django, whose keys are `site:version:name`, often with no site.
// There the name's first word is added.
#pragma once

#include <string_view>

namespace ketamux::stats {

// Each is empty if the key has none.
struct KeyPrefix {
  std::string_view plain;   // `site:`, or with no site `:1:`
  std::string_view number;  // what follows the site: a version, or as in `user:7:name` an id
  std::string_view name;    // what follows that
};

inline KeyPrefix prefix_of(std::string_view key, std::string_view separator) {
  constexpr size_t kLongestPrefix = 64;
  key = key.substr(0, kLongestPrefix);
  const size_t site = key.find(separator);
  if (site == std::string_view::npos) return {};
  const size_t start = site + separator.size();
  size_t end = start;
  while (end < key.size() && key[end] >= '0' && key[end] <= '9') ++end;
  if (end == start || !key.substr(end).starts_with(separator)) return {key.substr(0, start)};
  const size_t name = end + separator.size();
  return {key.substr(0, site == 0 ? name : start), key.substr(start, end - start), key.substr(name)};
}

// With the name's first word, as in `site:1:user:`; empty if there is none. The word ends at the separator, or where an
// id comes before that, at the first punctuation mark.
inline std::string_view longer_prefix(const KeyPrefix& prefix, std::string_view separator) {
  const auto up_to = [&](size_t end) { return std::string_view(prefix.plain.data(), prefix.name.data() + end); };
  const size_t id = prefix.name.find_first_of("0123456789");
  if (const size_t end = prefix.name.find(separator); end < id) return up_to(end + separator.size());
  const size_t mark = prefix.name.find_first_of("._-/|", 1);
  return mark < id ? up_to(mark + 1) : std::string_view();
}

}  // namespace ketamux::stats
