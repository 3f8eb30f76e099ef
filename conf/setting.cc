#include "conf/setting.h"

#include <fmt/format.h>

#include <algorithm>

#include "conf/values.h"

namespace ketamux::conf {

const std::string& Setting::text() const {
  if (is(Node::Kind::null)) refuse("the value is missing");
  if (is(Node::Kind::list)) refuse("expected one value, not a list (text that starts with [ needs quotes)");
  if (is(Node::Kind::map)) refuse("expected one value, not keys (text that holds { or ': ' needs quotes)");
  return node_->text;
}

std::vector<Setting> Setting::items() const {
  if (is(Node::Kind::null)) return {};
  if (!is(Node::Kind::list)) return {*this};
  std::vector<Setting> items;
  for (const NodePtr& item : node_->items) items.emplace_back(name_, item, item->place);
  return items;
}

void Setting::read(const std::vector<Field>& fields) const {
  std::vector<std::string_view> keys(fields.size());
  std::ranges::transform(fields, keys.begin(), &Field::key);
  if (!is(Node::Kind::map) && !is(Node::Kind::null)) {
    refuse(fmt::format("expected 'key: value' pairs, with keys from {}", fmt::join(keys, ", ")));
  }
  const std::string prefix = name_.empty() ? "" : name_ + '.';
  for (const Entry& entry : node_->entries) {
    const auto field = std::ranges::find(fields, entry.key, &Field::key);
    if (field == fields.end()) {
      throw Mistake(entry.place,
                    fmt::format("unknown key {}; {}", quote(prefix + entry.key), suggest(entry.key, keys)));
    }
    field->read(child(entry));
  }
}

std::vector<std::pair<Setting, Setting>> Setting::entries() const {
  if (!is(Node::Kind::map) && !is(Node::Kind::null)) refuse("expected names, each with its settings below it");
  std::vector<std::pair<Setting, Setting>> entries;
  for (const Entry& entry : node_->entries) {
    const auto key = std::make_shared<Node>(Node{Node::Kind::scalar, entry.place, entry.spelling, {}, {}});
    entries.emplace_back(Setting(name_, key, entry.place), child(entry));
  }
  return entries;
}

Setting Setting::child(const Entry& entry) const {
  // yaml-cpp places a missing value at whatever follows it.
  const Place place = entry.value->kind == Node::Kind::null ? entry.place : entry.value->place;
  return {name_.empty() ? entry.key : name_ + '.' + entry.key, entry.value, place};
}

void Setting::refuse(const std::string& cause) const {
  throw Mistake(place_, name_.empty() ? cause : name_ + ": " + cause);
}

}  // namespace ketamux::conf
