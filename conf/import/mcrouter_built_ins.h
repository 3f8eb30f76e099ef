// Those of mcrouter's built-in macros that are plain functions of their arguments.
#pragma once

#include <functional>
#include <map>

#include "conf/import/json.h"

namespace ketamux::conf::mcrouter {

// Throws Mistake unless the value has that type.
const Json& typed(const Json& value, Json::Type type, Place place);
int64_t integer_of(const Json& value, Place place);
bool truth_of(const Json& value, Place place);
// For what only mcrouter itself can work out.
[[noreturn]] void leave_to_mcrouter(Place place, const std::string& cause);

// Joins lists, objects or strings. Of two members with one key, the later is kept.
class Merger {
 public:
  Merger(Json::Type type, Place place) : whole_{type, place} {}

  void add(const Json& part);
  void put(Json::Member member);
  Json take() { return std::move(whole_); }

 private:
  Json whole_;
  std::map<std::string, size_t> positions_;
};

// An argument is expanded when it is asked for, so that `if` leaves its other branch alone.
struct Arguments {
  Place place;
  std::function<const Json&(size_t)> at;
  std::function<bool(size_t)> has;
};

struct BuiltIn {
  std::vector<std::string> parameters;
  std::function<Json(const Arguments&)> run;
  bool is_last_optional = false;
};

// Null if there is none.
const BuiltIn* built_in(const std::string& name);

}  // namespace ketamux::conf::mcrouter
