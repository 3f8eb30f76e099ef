#include "conf/import/mcrouter_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "conf/values.h"

namespace ketamux::conf::mcrouter {

void stop(const Node& at, const std::string& cause) { throw Mistake(at.place, cause); }

bool is_among(std::string_view word, Keys words) { return std::ranges::find(words, word) != words.end(); }

const Node& required(const Node& object, std::string_view key) {
  const Node* const value = member(object, key);
  if (value == nullptr) stop(object, fmt::format("expected an object with '{}'", key));
  return *value;
}

const std::string& text_of(const Node& node) {
  if (node.kind != Node::Kind::scalar) stop(node, "expected a string or a number");
  return node.text;
}

double number_of(const Node& node) {
  const std::string& text = text_of(node);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number))
    stop(node, quote(text) + " is not a number");
  return number;
}

const std::vector<NodePtr>& items_of(const Node& node) {
  if (node.kind != Node::Kind::list) stop(node, "expected a list");
  return node.items;
}

const std::vector<Entry>& entries_of(const Node& node) {
  if (node.kind != Node::Kind::map) stop(node, "expected an object");
  return node.entries;
}

void Notes::check_keys(const Node& object, Keys read, Keys harmless) {
  for (const Entry& entry : object.entries) {
    const bool is_comment = entry.key.starts_with('_') || is_among(entry.key, {"comment", "description"});
    if (is_comment || is_among(entry.key, read) || is_among(entry.key, {"type", "name"})) continue;
    if (!is_among(entry.key, harmless)) {
      throw Mistake(entry.place, quote(entry.key) +
                                     " has no equal, and without it keys may move or writes be lost. "
                                     "Remove it to import the rest");
    }
    add(entry.place, quote(entry.key) + " has no equal, and is left out");
  }
}

std::vector<std::string> Notes::lines() const {
  std::map<std::string_view, std::vector<int>> lines_of;
  for (const auto& [line, text] : notes_) lines_of[text].push_back(line);
  std::vector<std::string> lines;
  for (const auto& [line, text] : notes_) {
    const std::vector<int>& all = lines_of[text];
    if (line == all[0])
      lines.push_back(fmt::format("line{} {}: {}", all.size() > 1 ? "s" : "", fmt::join(all, ", "), text));
  }
  return lines;
}

}  // namespace ketamux::conf::mcrouter
