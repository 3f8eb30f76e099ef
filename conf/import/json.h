// JSON with comments and trailing commas, as a tree whose values know their place and their type.
#pragma once

#include "conf/document.h"

namespace ketamux::conf {

constexpr size_t kMaxJsonDepth = 64;

struct Json;
using JsonPtr = std::shared_ptr<const Json>;

struct Json {
  enum class Type { null, boolean, integer, real, string, list, object };
  struct Member {
    std::string key;
    Place place;
    JsonPtr value;
  };

  // Null if there is none.
  [[nodiscard]] JsonPtr find(std::string_view key) const;
  // Once its parts are complete.
  void measure();

  Type type = Type::null;
  Place place;
  std::string text;  // also of a number, `true` and `false`
  std::vector<JsonPtr> items;
  std::vector<Member> members;
  bool is_unordered = false;  // a list that was made by going through an object
  // Parts can be shared, so these tell how large it is when written out: one for each value and each 16 bytes of text.
  size_t weight = 1;
  size_t depth = 0;
};

// Throws Mistake.
JsonPtr parse_json(std::string text);
// Keys keep their letter case, and all scalars become text.
Node to_node(const Json& json);

}  // namespace ketamux::conf
