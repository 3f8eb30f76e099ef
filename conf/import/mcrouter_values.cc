#include "conf/import/mcrouter_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "conf/values.h"

namespace ketamux::conf::mcrouter {
namespace {

[[noreturn]] void stop_at_macro(Place place) {
  throw Mistake(place,
                "macros and their escapes are not expanded. Ask a running mcrouter for the file without them, with "
                "'get __mcrouter__.preprocessed_config', and import the value");
}

// A call, a parameter, or the preprocessor's own escape.
bool is_macro(const std::string& text) {
  return text.starts_with('@') || std::ranges::count(text, '%') > 1 || text.find('\\') != std::string::npos;
}

void refuse_calls(const Node& node) {
  const Node* const type = member(node, "type");
  const bool is_built_in =
      type != nullptr &&
      is_among(type->text, {"define", "foreach", "hash", "if", "import", "keys", "merge", "process", "range", "select",
                            "set", "shuffle", "slice", "sort", "split", "transform", "values", "weightedHash"});
  if (is_built_in || is_macro(node.text)) stop_at_macro(node.place);
  for (const NodePtr& item : node.items) refuse_calls(*item);
  for (const Entry& entry : node.entries) {
    if (is_macro(entry.key)) stop_at_macro(entry.place);
    refuse_calls(*entry.value);
  }
}

}  // namespace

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

void refuse_macros(const Node& root) {
  for (const char* key : {"macros", "consts"}) {
    const Node* const macros = member(root, key);
    if (macros != nullptr && (!macros->items.empty() || !macros->entries.empty())) stop_at_macro(macros->place);
  }
  refuse_calls(root);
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
  std::vector<std::string> lines;
  lines.reserve(notes_.size());
  for (const auto& [line, text] : notes_) lines.push_back(fmt::format("line {}: {}", line, text));
  return lines;
}

}  // namespace ketamux::conf::mcrouter
