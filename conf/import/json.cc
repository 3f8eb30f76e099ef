#include "conf/import/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxJsonValues = 200'000;

class Lines {
 public:
  explicit Lines(std::string_view text) {
    for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1))
      starts_.push_back(at + 1);
  }

  [[nodiscard]] Place place_at(size_t offset) const {
    const auto next = std::ranges::upper_bound(starts_, offset);
    return {static_cast<int>(next - starts_.begin()), static_cast<int>(offset - *(next - 1)) + 1};
  }

 private:
  std::vector<size_t> starts_{0};
};

size_t end_of_string(std::string_view text, size_t opening) {
  size_t at = opening + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

size_t end_of_comment(std::string_view text, size_t start, const Lines& lines) {
  if (text[start + 1] == '/') return std::min(text.find('\n', start), text.size());
  const size_t closing = text.find("*/", start + 2);
  if (closing == std::string_view::npos) throw Mistake(lines.place_at(start), "this comment is not closed: add */");
  return closing + 2;
}

// The library takes no trailing commas and tells no places. So this blanks those commas and the comments, and returns
// where each key and value starts, in the order in which the library will report them.
std::vector<Place> make_strict(std::string& text, const Lines& lines) {
  std::vector<Place> starts;
  size_t last = 0;  // where the token before this one starts
  bool comma_follows_value = false;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string::npos;) {
    const char c = text[at];
    if (text.compare(at, 2, "//") == 0 || text.compare(at, 2, "/*") == 0) {
      for (const size_t end = end_of_comment(text, at, lines); at < end; ++at) text[at] = ' ';
      continue;
    }
    if ((c == ']' || c == '}') && comma_follows_value) text[last] = ' ';
    comma_follows_value = c == ',' && text[last] != '[' && text[last] != '{';
    last = at;
    if (std::string_view("]},:").find(c) == std::string_view::npos) starts.push_back(lines.place_at(at));
    if (starts.size() > kMaxJsonValues)
      throw Mistake(starts.back(), fmt::format("more than {} keys and values", kMaxJsonValues));
    const bool is_word = std::string_view("[]{},:").find(c) == std::string_view::npos;
    if (c == '"') {
      at = end_of_string(text, at);
    } else {
      at = is_word ? text.find_first_of("[]{},:\"/ \t\r\n", at + 1) : at + 1;
    }
  }
  return starts;
}

class JsonTree final : public nlohmann::json::json_sax_t {
 public:
  JsonTree(const Lines& lines, std::vector<Place> starts) : lines_(lines), starts_(std::move(starts)) {}

  JsonPtr root;

  bool null() override { return add(Json::Type::null, ""); }
  bool boolean(bool value) override { return add(Json::Type::boolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return add(Json::Type::integer, std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add(Json::Type::integer, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add(Json::Type::real, text); }
  bool string(std::string& text) override { return add(Json::Type::string, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return add(Json::Type::object, ""); }
  bool start_array(size_t /*size*/) override { return add(Json::Type::list, ""); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.back().node->measure();
    open_.pop_back();
    return true;
  }
  bool key(std::string& text) override {
    const Place place = next_place();
    if (!open_.back().keys.insert(text).second) throw Mistake(place, "duplicate key " + quote(text));
    open_.back().node->members.push_back({text, place, nullptr});
    return true;
  }
  bool parse_error(size_t read, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();
    if (const size_t dash = cause.find(" - "); dash != std::string_view::npos) cause.remove_prefix(dash + 3);
    const std::string safe = quote(cause.substr(0, cause.find("; last read")));
    throw Mistake(lines_.place_at(std::max<size_t>(read, 1) - 1), "not valid JSON: " + safe.substr(1, safe.size() - 2));
  }

 private:
  struct Open {
    std::shared_ptr<Json> node;
    std::set<std::string> keys;
  };

  Place next_place() { return starts_[std::min(taken_++, starts_.size() - 1)]; }

  bool add(Json::Type type, std::string text) {
    const auto node = std::make_shared<Json>(Json{type, next_place(), std::move(text)});
    node->measure();
    if (open_.empty()) {
      root = node;
    } else if (open_.back().node->type == Json::Type::list) {
      open_.back().node->items.push_back(node);
    } else {
      open_.back().node->members.back().value = node;
    }
    if (type == Json::Type::list || type == Json::Type::object) open_.push_back({node});
    if (open_.size() > kMaxJsonDepth)
      throw Mistake(node->place, fmt::format("nested more than {} deep", kMaxJsonDepth));
    return true;
  }

  const Lines& lines_;
  std::vector<Place> starts_;
  size_t taken_ = 0;
  std::vector<Open> open_;
};

}  // namespace

JsonPtr Json::find(std::string_view key) const {
  const auto found = std::ranges::find(members, key, &Member::key);
  return found == members.end() ? nullptr : found->value;
}

void Json::measure() {
  constexpr size_t kBytesOfAValue = 16;
  weight = 1 + text.size() / kBytesOfAValue;
  depth = 0;
  const auto count = [this](const Json& part, std::string_view key) {
    weight += part.weight + key.size() / kBytesOfAValue;
    depth = std::max(depth, part.depth + 1);
  };
  for (const JsonPtr& item : items) count(*item, "");
  for (const Member& each : members) count(*each.value, each.key);
}

Node to_node(const Json& json) {
  if (json.type == Json::Type::null) return {Node::Kind::null, json.place};
  if (json.type != Json::Type::list && json.type != Json::Type::object) return scalar_at(json.place, json.text);
  Node node{json.type == Json::Type::list ? Node::Kind::list : Node::Kind::map, json.place};
  for (const JsonPtr& item : json.items) append(node, to_node(*item));
  for (const Json::Member& each : json.members)
    node.entries.push_back({each.key, each.place, std::make_shared<Node>(to_node(*each.value)), each.key});
  return node;
}

JsonPtr parse_json(std::string text) {
  const Lines lines(text);
  // The library would take it for the end of the text.
  if (const size_t zero = text.find('\0'); zero != std::string::npos)
    throw Mistake(lines.place_at(zero), "not valid JSON: a zero byte");
  JsonTree tree(lines, make_strict(text, lines));
  nlohmann::json::sax_parse(text, &tree);
  return tree.root;
}

}  // namespace ketamux::conf
