// A named node of the document, read as the type that it should have. A mistake names the setting and its place.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string_view>

#include "conf/config.h"
#include "conf/document.h"
#include "conf/values.h"

namespace ketamux::conf {

class Setting {
 public:
  struct Field {
    std::string_view key;
    std::function<void(const Setting&)> read;
  };

  Setting(std::string name, NodePtr node, Place place)
      : name_(std::move(name)), node_(std::move(node)), place_(place) {}

  [[nodiscard]] bool is(Node::Kind kind) const { return node_->kind == kind; }
  [[nodiscard]] Place place() const { return place_; }

  [[nodiscard]] const std::string& text() const {
    if (is(Node::Kind::null)) refuse("the value is missing");
    if (is(Node::Kind::list)) refuse("expected one value, not a list (text that starts with [ needs quotes)");
    if (is(Node::Kind::map)) refuse("expected one value, not keys (text that holds { or ': ' needs quotes)");
    return node_->text;
  }

  // A single value counts as a list of one.
  [[nodiscard]] std::vector<Setting> items() const {
    if (is(Node::Kind::null)) return {};
    if (!is(Node::Kind::list)) return {*this};
    std::vector<Setting> items;
    for (const NodePtr& item : node_->items) items.emplace_back(name_, item, item->place);
    return items;
  }

  // Calls the field of each key that is present, and refuses any other key.
  void read(const std::vector<Field>& fields) const {
    std::vector<std::string_view> keys(fields.size());
    std::ranges::transform(fields, keys.begin(), &Field::key);
    if (!is(Node::Kind::map) && !is(Node::Kind::null)) {
      refuse(fmt::format("expected 'key: value' pairs, with keys from {}", fmt::join(keys, ", ")));
    }
    for (const Entry& entry : node_->entries) {
      const auto field = std::ranges::find(fields, entry.key, &Field::key);
      if (field == fields.end()) {
        throw Mistake(entry.place,
                      fmt::format("unknown key {}; {}", quote(child(entry).name_), suggest(entry.key, keys)));
      }
      field->read(child(entry));
    }
  }

  // For a map whose keys the user chooses: each as it is spelt, with its value.
  [[nodiscard]] std::vector<std::pair<Setting, Setting>> entries() const {
    if (!is(Node::Kind::map) && !is(Node::Kind::null)) refuse("expected names, each with its settings below it");
    std::vector<std::pair<Setting, Setting>> entries;
    for (const Entry& entry : node_->entries) {
      const auto key = std::make_shared<Node>(scalar_at(entry.place, entry.spelling));
      entries.emplace_back(Setting(name_, key, entry.place), child(entry));
    }
    return entries;
  }

  // Applies one of the parsers of values.h.
  template <typename Parser, typename... Arguments>
  auto as(Parser parser, const Arguments&... arguments) const {
    try {
      return parser(text(), arguments...);
    } catch (const std::invalid_argument& error) {
      refuse(error.what());
    }
  }

  // `names` are in the order of the enum's values.
  template <typename Enum>
  [[nodiscard]] Enum choice(std::span<const std::string_view> names) const {
    return static_cast<Enum>(as(parse_choice, names));
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw Mistake(place_, name_.empty() ? cause : name_ + ": " + cause);
  }

 private:
  [[nodiscard]] Setting child(const Entry& entry) const {
    // yaml-cpp places a missing value at whatever follows it.
    const Place place = entry.value->kind == Node::Kind::null ? entry.place : entry.value->place;
    return {name_.empty() ? entry.key : name_ + '.' + entry.key, entry.value, place};
  }

  std::string name_;
  NodePtr node_;
  Place place_;
};

inline uint32_t read_count(const Setting& setting, uint64_t most) {
  return static_cast<uint32_t>(setting.as(parse_count, uint64_t{1}, most));
}

// A duration that may be zero.
inline std::chrono::milliseconds read_span(const Setting& setting, std::chrono::milliseconds most) {
  using namespace std::chrono_literals;
  return setting.text() == "0" ? 0ms : setting.as(parse_duration, 0ms, most);
}

inline std::string read_name(const Setting& setting) {
  if (!is_name(setting.text()))
    setting.refuse(fmt::format("a name holds 1 to {} bytes and no control characters", kMaxNameBytes));
  return setting.text();
}

inline std::vector<std::string> read_prefixes(const Setting& setting) {
  constexpr size_t kMaxPrefixes = 64;
  std::vector<std::string> prefixes;
  for (const Setting& item : setting.items()) {
    if (prefixes.size() == kMaxPrefixes) item.refuse(fmt::format("more than {} prefixes", kMaxPrefixes));
    if (item.is(Node::Kind::map)) item.refuse("put a prefix that ends in a colon in quotes, as in \"flags:\"");
    if (item.text().size() > kMaxPrefixBytes)
      item.refuse(fmt::format("a prefix has at most {} bytes", kMaxPrefixBytes));
    prefixes.push_back(item.text());
  }
  return prefixes;
}

inline std::string read_optional_path(const Setting& setting) {
  return setting.is(Node::Kind::null) ? "" : setting.text();
}

}  // namespace ketamux::conf
