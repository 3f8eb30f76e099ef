#include "conf/import/mcrouter_built_ins.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

namespace ketamux::conf::mcrouter {
namespace {

using Type = Json::Type;

constexpr int64_t kLongestRange = 100'000;
// So that no sum or product overflows.
constexpr int64_t kLargestInteger = INT32_MAX;

Json integer_at(Place place, int64_t number) { return {Type::integer, place, std::to_string(number)}; }
Json truth_at(Place place, bool is_true) { return {Type::boolean, place, is_true ? "true" : "false"}; }
int64_t integer_in(const Arguments& call, size_t which) { return integer_of(call.at(which), call.place); }
bool truth_in(const Arguments& call, size_t which) { return truth_of(call.at(which), call.place); }

const Json& scalar_in(const Arguments& call) {
  const Json& value = call.at(0);
  return value.type == Type::integer ? value : typed(value, Type::string, call.place);
}

size_t size_in(const Arguments& call) {
  const Json& value = call.at(0);
  if (value.type == Type::string) return value.text.size();
  return value.type == Type::object ? value.members.size() : typed(value, Type::list, call.place).items.size();
}

bool are_equal(const Json& a, const Json& b, Place place) {
  for (const Json* const each : {&a, &b}) {
    if (each->type == Type::real || each->type == Type::list || each->type == Type::object)
      leave_to_mcrouter(place, "only strings, whole numbers and booleans are compared");
  }
  return a.type == b.type && a.text == b.text;
}

bool is_less(const Json& a, const Json& b, Place place) {
  if (a.type == Type::integer) return integer_of(a, place) < integer_of(b, place);
  return typed(a, Type::string, place).text < typed(b, Type::string, place).text;
}

int64_t divisor_in(const Arguments& call) {
  const int64_t divisor = integer_in(call, 1);
  if (divisor == 0) throw Mistake(call.place, "a division by zero");
  return divisor;
}

Json cast_to_bool(const Arguments& call) {
  if (call.at(0).type == Type::boolean) return call.at(0);
  const std::string word = lower_case(scalar_in(call).text);
  if (word != "true" && word != "false" && word != "1" && word != "0")
    leave_to_mcrouter(call.place, quote(word) + " is neither true nor false");
  return truth_at(call.place, word == "true" || word == "1");
}

Json list_members(const Arguments& call, bool takes_keys) {
  Json list{Type::list, call.place};
  for (const Json::Member& each : typed(call.at(0), Type::object, call.place).members) {
    Json key{Type::string, each.place, each.key};
    key.measure();
    list.items.push_back(takes_keys ? std::make_shared<Json>(std::move(key)) : each.value);
  }
  list.is_unordered = list.items.size() > 1;
  return list;
}

Json merge_all(const Arguments& call) {
  const std::vector<JsonPtr>& parts = typed(call.at(0), Type::list, call.place).items;
  if (parts.empty()) throw Mistake(call.place, "there is nothing to merge");
  const Type type = parts[0]->type == Type::string || parts[0]->type == Type::object ? parts[0]->type : Type::list;
  if (type == Type::string && call.at(0).is_unordered) leave_to_mcrouter(call.place, "these strings have no set order");
  Merger merger(type, call.place);
  for (const JsonPtr& part : parts) merger.add(*part);
  Json whole = merger.take();
  whole.is_unordered = type == Type::list && (whole.is_unordered || call.at(0).is_unordered);
  return whole;
}

Json select_one(const Arguments& call) {
  const Json& all = call.at(0);
  JsonPtr found;
  if (all.type == Type::object) {
    found = all.find(typed(call.at(1), Type::string, call.place).text);
  } else {
    if (all.is_unordered) leave_to_mcrouter(call.place, "this list has no set order");
    const auto size = std::ssize(typed(all, Type::list, call.place).items);
    const int64_t index = integer_in(call, 1);
    if (index >= -size && index < size) found = all.items[index < 0 ? index + size : index];
  }
  if (!found && !call.has(2)) throw Mistake(call.place, quote(call.at(1).text) + " is not there to select");
  return found ? *found : call.at(2);
}

Json make_range(const Arguments& call) {
  const int64_t first = integer_in(call, 0);
  const int64_t last = integer_in(call, 1);
  if (last - first >= kLongestRange)
    throw Mistake(call.place, fmt::format("a range of more than {} numbers", kLongestRange));
  Json list{Type::list, call.place};
  for (int64_t each = first; each <= last; ++each)
    list.items.push_back(std::make_shared<Json>(integer_at(call.place, each)));
  return list;
}

Json sort_list(const Arguments& call) {
  Json list = typed(call.at(0), Type::list, call.place);
  std::ranges::sort(list.items, [&](const JsonPtr& a, const JsonPtr& b) { return is_less(*a, *b, call.place); });
  list.is_unordered = false;
  return list;
}

bool is_contained(const Arguments& call) {
  const Json& all = call.at(0);
  const Json& wanted = call.at(1);
  if (all.type == Type::object) return all.find(typed(wanted, Type::string, call.place).text) != nullptr;
  if (all.type == Type::string) leave_to_mcrouter(call.place, "only lists and objects are searched");
  return std::ranges::any_of(typed(all, Type::list, call.place).items,
                             [&](const JsonPtr& item) { return are_equal(*item, wanted, call.place); });
}

BuiltIn giving_integer(std::vector<std::string> parameters, int64_t (*work)(const Arguments&)) {
  return {std::move(parameters), [work](const Arguments& call) { return integer_at(call.place, work(call)); }};
}

BuiltIn giving_truth(std::vector<std::string> parameters, bool (*test)(const Arguments&)) {
  return {std::move(parameters), [test](const Arguments& call) { return truth_at(call.place, test(call)); }};
}

}  // namespace

void leave_to_mcrouter(Place place, const std::string& cause) {
  throw Mistake(place, cause +
                           ". Ask a running mcrouter for the file without macros, with 'get "
                           "__mcrouter__.preprocessed_config', and import its reply");
}

const Json& typed(const Json& value, Type type, Place place) {
  constexpr std::array<std::string_view, 7> kNames{"null",     "a boolean", "a whole number", "a fraction",
                                                   "a string", "a list",    "an object"};
  if (value.type == type) return value;
  throw Mistake(place, fmt::format("expected {}, and this gives {}", kNames[static_cast<size_t>(type)],
                                   kNames[static_cast<size_t>(value.type)]));
}

int64_t integer_of(const Json& value, Place place) {
  const std::string& text = typed(value, Type::integer, place).text;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number > kLargestInteger || number < -kLargestInteger)
    leave_to_mcrouter(place, quote(text) + " is not a whole number of 32 bits");
  return number;
}

bool truth_of(const Json& value, Place place) { return typed(value, Type::boolean, place).text == "true"; }

void Merger::add(const Json& part) {
  typed(part, whole_.type, whole_.place);
  whole_.text += part.text;
  std::ranges::copy(part.items, std::back_inserter(whole_.items));
  for (const Json::Member& each : part.members) put(each);
  whole_.is_unordered = whole_.is_unordered || part.is_unordered;
}

void Merger::put(Json::Member member) {
  const auto [position, is_new] = positions_.emplace(member.key, whole_.members.size());
  (is_new ? whole_.members.emplace_back() : whole_.members[position->second]) = std::move(member);
}

const BuiltIn* built_in(const std::string& name) {
  using Call = const Arguments&;
  static const std::map<std::string, BuiltIn> all{
      {"int", giving_integer({"value"},
                             [](Call c) {
                               return integer_of({Type::integer, c.place, scalar_in(c).text}, c.place);
                             })},
      {"str",
       {{"value"},
        [](Call c) {
          return Json{Type::string, c.place, scalar_in(c).text};
        }}},
      {"bool", {{"value"}, cast_to_bool}},
      {"add", giving_integer({"A", "B"}, [](Call c) { return integer_in(c, 0) + integer_in(c, 1); })},
      {"sub", giving_integer({"A", "B"}, [](Call c) { return integer_in(c, 0) - integer_in(c, 1); })},
      {"mul", giving_integer({"A", "B"}, [](Call c) { return integer_in(c, 0) * integer_in(c, 1); })},
      {"div", giving_integer({"A", "B"}, [](Call c) { return integer_in(c, 0) / divisor_in(c); })},
      {"mod", giving_integer({"A", "B"}, [](Call c) { return integer_in(c, 0) % divisor_in(c); })},
      {"size", giving_integer({"dictionary"}, [](Call c) { return static_cast<int64_t>(size_in(c)); })},
      {"empty", giving_truth({"dictionary"}, [](Call c) { return size_in(c) == 0; })},
      {"contains", giving_truth({"dictionary", "key"}, is_contained)},
      {"equals", giving_truth({"A", "B"}, [](Call c) { return are_equal(c.at(0), c.at(1), c.place); })},
      {"less", giving_truth({"A", "B"}, [](Call c) { return is_less(c.at(0), c.at(1), c.place); })},
      {"not", giving_truth({"A"}, [](Call c) { return !truth_in(c, 0); })},
      {"and", giving_truth({"A", "B"}, [](Call c) { return truth_in(c, 0) && truth_in(c, 1); })},
      {"or", giving_truth({"A", "B"}, [](Call c) { return truth_in(c, 0) || truth_in(c, 1); })},
      {"if", {{"condition", "is_true", "is_false"}, [](Call c) { return c.at(truth_in(c, 0) ? 1 : 2); }}},
      {"define", {{"result"}, [](Call c) { return c.at(0); }}},
      {"keys", {{"dictionary"}, [](Call c) { return list_members(c, true); }}},
      {"values", {{"dictionary"}, [](Call c) { return list_members(c, false); }}},
      {"merge", {{"params"}, merge_all}},
      {"select", {{"dictionary", "key", "default"}, select_one, true}},
      {"range", {{"from", "to"}, make_range}},
      {"sort", {{"dictionary"}, sort_list}},
  };
  const auto found = all.find(name);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace ketamux::conf::mcrouter
