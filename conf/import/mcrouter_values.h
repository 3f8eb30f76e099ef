// Reads the values of an mcrouter file, and keeps the notes on what is left out. Whatever is refused throws Mistake.
#pragma once

#include <initializer_list>
#include <set>
#include <string_view>

#include "conf/document.h"

namespace ketamux::conf::mcrouter {

using Keys = std::initializer_list<std::string_view>;

[[noreturn]] void stop(const Node& at, const std::string& cause);
bool is_among(std::string_view word, Keys words);

const Node& required(const Node& object, std::string_view key);
const std::string& text_of(const Node& node);
double number_of(const Node& node);
const std::vector<NodePtr>& items_of(const Node& node);
const std::vector<Entry>& entries_of(const Node& node);

class Notes {
 public:
  void add(Place place, std::string text) { notes_.emplace(place.line, std::move(text)); }
  // Passes the keys that the caller has `read`, and notes the `harmless` ones, which change neither where keys live nor
  // which writes arrive. Any other might, and is refused.
  void check_keys(const Node& object, Keys read, Keys harmless = {});
  // In the order of the file, each once with all of its lines.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  std::set<std::pair<int, std::string>> notes_;
};

}  // namespace ketamux::conf::mcrouter
