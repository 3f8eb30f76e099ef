// YAML text as a tree whose nodes know their place in the file, with aliases and merge keys already applied.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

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

// With `as_written`, as in twemproxy's files, a map keeps every repeat of a key, and `null` can be a key.
enum class KeyRule { unique, as_written };

// Throws Mistake.
NodePtr parse_document(const std::string& yaml, KeyRule rule = KeyRule::unique);

}  // namespace ketamux::conf
