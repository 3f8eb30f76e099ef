// YAML text as a tree whose nodes know their place in the file, with aliases and merge keys already applied.
#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "conf/values.h"

namespace ketamux::conf {

struct Place {
  int line = 1;
  int column = 1;
};

class Mistake : public std::runtime_error {
 public:
  Mistake(Place place, const std::string& cause) : std::runtime_error(cause), place_(place) {}
  [[nodiscard]] Place place() const { return place_; }

 private:
  Place place_;
};

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Entry {
  std::string key;  // in lower case
  Place place;
  NodePtr value;
  std::string spelling;  // of the key
};

struct Node {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Place place;
  std::string text;
  std::vector<NodePtr> items;
  std::vector<Entry> entries;
};

// Null if there is none, or if `object` is something else.
inline const Node* member(const Node& object, std::string_view key) {
  const auto found = std::ranges::find(object.entries, key, &Entry::spelling);
  return found == object.entries.end() ? nullptr : found->value.get();
}

inline Node scalar_at(Place place, std::string text) { return {Node::Kind::scalar, place, std::move(text)}; }

inline void put(Node& map, const std::string& key, Node value) {
  const Place place = value.place;
  map.entries.push_back({lower_case(key), place, std::make_shared<Node>(std::move(value)), key});
}

inline void put(Node& map, const std::string& key, std::string text) {
  put(map, key, scalar_at(map.place, std::move(text)));
}

inline void append(Node& list, Node item) { list.items.push_back(std::make_shared<Node>(std::move(item))); }

inline Node map_at(Place place, std::initializer_list<std::pair<std::string, std::string>> texts) {
  Node map{Node::Kind::map, place};
  for (const auto& [key, text] : texts) put(map, key, text);
  return map;
}

// With `as_written`, as in twemproxy's files, a map keeps every repeat of a key, and `null` can be a key.
enum class KeyRule { unique, as_written };

// Throws Mistake.
NodePtr parse_document(const std::string& yaml, KeyRule rule = KeyRule::unique);

}  // namespace ketamux::conf
