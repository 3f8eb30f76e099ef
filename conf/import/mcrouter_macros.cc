#include "conf/import/mcrouter_macros.h"

#include <fmt/core.h>

#include "conf/files.h"
#include "conf/import/mcrouter_built_ins.h"
#include "conf/raw_text.h"

namespace ketamux::conf::mcrouter {
namespace {

constexpr size_t kDeepestExpansion = 250;
constexpr size_t kHeaviestValue = 400'000;  // any file without macros is lighter
constexpr size_t kMostWork = 6'000'000;
constexpr size_t kWorkOfAValue = 10;
constexpr size_t kMostIncludedFiles = 64;

JsonPtr string_at(Place place, std::string text) {
  Json value{Json::Type::string, place, std::move(text)};
  value.measure();
  return std::make_shared<Json>(std::move(value));
}

// The first `mark` from `at` on that is not escaped, and not within brackets if it is a comma.
size_t find_mark(std::string_view text, char mark, size_t at = 0) {
  for (int brackets = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == mark && (mark != ',' || brackets == 0)) return at;
    brackets += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
  }
  return std::string_view::npos;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || ++at < text.size()) plain += text[at];
  }
  return plain;
}

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (text.size() > 1 && is_space(text.back()) && text[text.size() - 2] != '\\') text.remove_suffix(1);
  return text;
}

[[noreturn]] void refuse_macro(Place place, const std::string& name) {
  leave_to_mcrouter(place, fmt::format("the macro {} is not one that is expanded here", quote(name)));
}

JsonPtr part_of(const Json& object, std::string_view key) {
  JsonPtr part = object.find(key);
  if (!part) throw Mistake(object.place, fmt::format("expected an object with '{}'", key));
  return part;
}

JsonPtr moved_to(Place place, Json value) {
  value.place = place;
  for (JsonPtr& item : value.items) item = moved_to(place, *item);
  for (Json::Member& each : value.members) each = {each.key, place, moved_to(place, *each.value)};
  return std::make_shared<Json>(std::move(value));
}

// mcrouter goes through an object in the order of its hash table, and the order of servers decides where keys live.
void refuse_unknown_order(const Json& value, bool does_order_count) {
  if (value.is_unordered && does_order_count)
    leave_to_mcrouter(value.place, "this list comes from an object and is not sorted, so its order is not known");
  for (const JsonPtr& item : value.items) refuse_unknown_order(*item, does_order_count);
  const JsonPtr type = value.find("type");
  const bool are_peers = type && is_among(type->text, {"AllSyncRoute", "AllFastestRoute", "AllMajorityRoute",
                                                       "AllAsyncRoute", "RandomRoute", "LatestRoute"});
  for (const Json::Member& each : value.members)
    refuse_unknown_order(*each.value, !are_peers && !is_among(each.key, {"routes", "aliases", "named_handles"}));
}

class Expander {
 public:
  Expander(const CommandLine& flags, std::filesystem::path folder, Notes& notes)
      : folder_(std::move(folder)), notes_(notes) {
    for (const std::string& pair : flags.list("config-params")) {
      const size_t colon = pair.find(':');
      if (colon == std::string::npos)
        throw std::runtime_error(fmt::format("--flags: --config-params: {} is not name:value", quote(pair)));
      constants_.names[pair.substr(0, colon)] = {string_at({}, pair.substr(colon + 1))};
    }
    if (!flags.is_given()) return;
    const RoutingPrefix own = flags.route_prefix().value_or(RoutingPrefix());
    constants_.names["default-route"] = {string_at({}, own.text())};
    constants_.names["default-region"] = {string_at({}, own.region)};
    constants_.names["default-cluster"] = {string_at({}, own.cluster)};
  }

  JsonPtr expand_file(Json root) {
    if (const JsonPtr macros = root.find("macros")) define_all(*expand(macros, constants_));
    std::erase_if(root.members, [](const Json::Member& each) { return each.key == "macros"; });
    return expand(std::make_shared<Json>(std::move(root)), constants_);
  }

 private:
  struct Scope {
    struct Binding {
      JsonPtr value;
      bool is_expanded = true;
    };

    Scope* outer = nullptr;
    std::map<std::string, Binding> names;
  };

  // The arguments of a call, as written: in a string by position, and in an object by name.
  struct Call {
    std::string name;
    Place place;
    std::vector<JsonPtr> positional;
    const Json* named = nullptr;

    [[nodiscard]] JsonPtr argument(size_t position, const std::string& parameter) const {
      if (named != nullptr) return named->find(parameter);
      return position < positional.size() ? positional[position] : nullptr;
    }
    void check_count(size_t most) const {
      if (positional.size() > most) throw Mistake(place, "too many arguments for the macro " + quote(name));
    }
    [[noreturn]] void lacks(const std::string& parameter) const {
      throw Mistake(place, fmt::format("the macro {} needs its {}", quote(name), quote(parameter)));
    }
  };

  void spend(Place place, size_t work) {
    work_ += work;
    if (work_ > kMostWork) leave_to_mcrouter(place, "these macros take too many steps");
  }

  JsonPtr finish(Json value) {
    value.measure();
    spend(value.place, kWorkOfAValue * (value.items.size() + value.members.size()) + value.text.size() / kWorkOfAValue);
    if (value.weight > kHeaviestValue || value.depth > kMaxJsonDepth)
      throw Mistake(value.place, "with its macros written out, this is too large or nested too deep");
    return std::make_shared<Json>(std::move(value));
  }

  void define_all(const Json& macros) {
    if (macros.type != Json::Type::list) typed(macros, Json::Type::object, macros.place);
    for (const JsonPtr& group : macros.items) define_all(*group);
    for (const auto& [name, place, definition] : macros.members) {
      spend(place, definition->weight);
      const JsonPtr result = part_of(*definition, "result");
      const std::string type = part_of(*definition, "type")->text;
      if (type == "constDef") {
        constants_.names[name] = {result, false};
      } else if (type == "macroDef") {
        macros_[name] = definition;
      } else {
        throw Mistake(place, "expected the type 'macroDef' or 'constDef'");
      }
    }
  }

  JsonPtr expand(const JsonPtr& value, Scope& scope) {
    if (++depth_ > kDeepestExpansion)
      throw Mistake(value->place,
                    fmt::format("this macro refers to itself, or is nested more than {} deep", kDeepestExpansion));
    spend(value->place, kWorkOfAValue + value->members.size() + value->text.size() / kWorkOfAValue);
    JsonPtr result = value;
    if (value->type == Json::Type::string) {
      result = value->text.starts_with('@') ? expand_call(*value, scope) : substitute(value, scope);
    } else if (value->type == Json::Type::object) {
      result = expand_object(value, scope);
    } else if (value->type == Json::Type::list) {
      Json list{Json::Type::list, value->place};
      for (const JsonPtr& item : value->items) list.items.push_back(expand(item, scope));
      result = finish(std::move(list));
    }
    --depth_;
    return result;
  }

  std::string expand_text(Place place, std::string text, Scope& scope) {
    const JsonPtr result = expand(string_at(place, std::move(text)), scope);
    spend(place, result->weight);
    return typed(*result, Json::Type::string, place).text;
  }

  JsonPtr look_up(const std::string& name, Place place, Scope& scope) {
    for (Scope* each = &scope; each != nullptr; each = each->outer) {
      spend(place, 1);
      const auto found = each->names.find(name);
      if (found == each->names.end()) continue;
      if (!found->second.value) leave_to_mcrouter(place, "this counts through a list whose order is not known");
      if (!found->second.is_expanded) found->second = {expand(JsonPtr(found->second.value), *each)};
      return found->second.value;
    }
    leave_to_mcrouter(place, quote(name) + " is defined neither in the file nor by --flags");
  }

  // %name% alone can stand for any value, and within a text for a string.
  JsonPtr substitute(const JsonPtr& value, Scope& scope) {
    std::string_view rest = value->text;
    if (rest.find_first_of("%\\") == std::string_view::npos) return value;
    std::string text;
    for (size_t open = 0; (open = find_mark(rest, '%')) != std::string_view::npos;) {
      const size_t close = find_mark(rest, '%', open + 1);
      if (close == std::string_view::npos) break;
      text += unescaped(rest.substr(0, open));
      JsonPtr found = look_up(unescaped(rest.substr(open + 1, close - open - 1)), value->place, scope);
      rest.remove_prefix(close + 1);
      if (text.empty() && rest.empty()) return found;
      spend(value->place, kWorkOfAValue * found->weight);
      text += typed(*found, Json::Type::string, value->place).text;
    }
    return finish({Json::Type::string, value->place, text + unescaped(rest)});
  }

  // @name, or @name(argument, ...)
  JsonPtr expand_call(const Json& value, Scope& scope) {
    const std::string_view text = value.text;
    const size_t open = std::min(find_mark(text, '('), text.size());
    Call call{expand_text(value.place, std::string(text.substr(1, open - 1)), scope), value.place};
    if (open != text.size() && !text.ends_with(')')) throw Mistake(value.place, "this call is not closed: add )");
    for (size_t start = open + 1; start < text.size();) {
      spend(value.place, kWorkOfAValue);
      const size_t end = std::min(find_mark(text, ',', start), text.size() - 1);
      call.positional.push_back(string_at(value.place, std::string(trimmed(text.substr(start, end - start)))));
      start = end + 1;
    }
    JsonPtr result = run(call, scope);
    if (!result) refuse_macro(value.place, call.name);
    return result;
  }

  JsonPtr expand_object(const JsonPtr& object, Scope& outer) {
    Scope own{&outer};
    if (const JsonPtr vars = object->find("vars")) {
      spend(vars->place, kWorkOfAValue * vars->weight);
      for (const Json::Member& each : typed(*vars, Json::Type::object, vars->place).members)
        own.names[each.key] = {each.value, false};
    }
    Scope& scope = own.names.empty() ? outer : own;
    if (const JsonPtr written = object->find("type")) {
      const std::string type = expand(written, scope)->text;
      spend(written->place, type.size() / kWorkOfAValue);
      if (type == "macroDef" || type == "constDef") return object;
      if (type == "foreach") return for_each(*object, scope);
      if (type == "transform") return transform(*object, scope);
      if (JsonPtr result = run({type, object->place, {}, object.get()}, scope)) return result;
      if (is_among(type, {"hash", "weightedHash", "shuffle", "slice", "split", "set", "process", "double", "fail"}))
        refuse_macro(object->place, type);
    }
    Merger merger(Json::Type::object, object->place);
    for (const auto& [key, place, value] : object->members) {
      if (key != "vars") merger.put({expand_text(place, key, scope), place, expand(value, scope)});
    }
    return finish(merger.take());
  }

  // Null if there is no such macro.
  JsonPtr run(const Call& call, Scope& scope) {
    if (const auto own = macros_.find(call.name); own != macros_.end()) return run_defined(*own->second, call, scope);
    if (call.name == "import") return include(call, scope);
    const BuiltIn* const macro = built_in(call.name);
    if (macro == nullptr) return nullptr;
    call.check_count(macro->parameters.size());
    const auto written = [&](size_t which) { return call.argument(which, macro->parameters[which]); };
    std::vector<JsonPtr> expanded(macro->parameters.size());
    for (size_t i = 0; i < expanded.size() - (macro->is_last_optional ? 1 : 0); ++i) {
      if (!written(i)) call.lacks(macro->parameters[i]);
    }
    const auto at = [&](size_t which) -> const Json& {
      if (!expanded[which]) spend(call.place, (expanded[which] = expand(written(which), scope))->weight);
      return *expanded[which];
    };
    return finish(macro->run({call.place, at, [&](size_t which) { return written(which) != nullptr; }}));
  }

  JsonPtr run_defined(const Json& definition, const Call& call, Scope& scope) {
    const JsonPtr list = definition.find("params");
    const std::vector<JsonPtr> parameters =
        list ? typed(*list, Json::Type::list, list->place).items : std::vector<JsonPtr>();
    call.check_count(parameters.size());
    spend(call.place, definition.members.size() +
                          (list ? list->weight * (1 + (call.named != nullptr ? call.named->members.size() : 0)) : 0));
    Scope inner{&constants_};
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Json& parameter = *parameters[i];
      const std::string& name =
          parameter.type == Json::Type::string ? parameter.text : part_of(parameter, "name")->text;
      const JsonPtr written = call.argument(i, name);
      const JsonPtr value = written ? expand(written, scope) : parameter.find("default");
      const JsonPtr optional = parameter.find("optional");
      if (value) {
        inner.names[name] = {value};
      } else if (!optional || optional->text != "true") {
        call.lacks(name);
      }
    }
    return expand(part_of(definition, "result"), inner);
  }

  JsonPtr include(const Call& call, Scope& scope) {
    call.check_count(2);
    if (!call.argument(0, "path")) call.lacks("path");
    const JsonPtr name = expand(call.argument(0, "path"), scope);
    spend(call.place, name->weight);
    const std::string& written = typed(*name, Json::Type::string, call.place).text;
    if (const auto found = included_.find(written); found != included_.end()) return found->second;
    if (++files_ > kMostIncludedFiles)
      throw Mistake(call.place,
                    fmt::format("a file includes itself, or more than {} are included", kMostIncludedFiles));
    const std::string path = written.starts_with("file:")
                                 ? written.substr(5)
                                 : (folder_ / std::filesystem::path(written).relative_path()).string();
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) {
      const std::string cause = fmt::format("there is no file {} to include", quote(path));
      if (!call.argument(1, "default")) leave_to_mcrouter(call.place, cause);
      notes_.add(call.place, cause + ", so the default is taken");
      return included_[written] = expand(call.argument(1, "default"), scope);
    }
    return included_[written] = expand(read_included(path, call.place), constants_);
  }

  JsonPtr read_included(const std::string& path, Place place) {
    JsonPtr value;
    try {
      const std::string bytes = read_file(path);
      if (bytes.size() > kMaxFileBytes)
        throw std::invalid_argument("the file is larger than " + format_size(kMaxFileBytes));
      value = parse_json(to_utf8(bytes));
    } catch (const Mistake& mistake) {
      throw Mistake(place, fmt::format("in {}, line {}: {}", quote(path), mistake.place().line, mistake.what()));
    } catch (const std::invalid_argument& error) {
      throw Mistake(place, fmt::format("{}: {}", quote(path), error.what()));
    }
    spend(place, kWorkOfAValue * value->weight);
    return moved_to(place, *value);
  }

  // Calls `visit` for each item of a list or object, in a scope that has its key and itself under the names that `call`
  // gives them. Tells whether their order is known.
  bool visit_items(const Json& call, const Json& all, std::array<std::string_view, 2> naming, Scope& scope,
                   const std::function<void(const JsonPtr& key, const JsonPtr& item, Scope&)>& visit) {
    const auto name = [&](std::string_view key, const char* usual) {
      return call.find(key) ? call.find(key)->text : usual;
    };
    Scope inner{&scope};
    spend(call.place, call.weight);
    Scope::Binding& key = inner.names[name(naming[0], "key")];
    Scope::Binding& item = inner.names[name(naming[1], "item")];
    const auto take = [&](const JsonPtr& its_key, const JsonPtr& value) {
      spend(call.place, kWorkOfAValue + call.members.size() + (its_key ? its_key->weight : 0));
      key = {its_key};
      item = {value};
      visit(its_key, value, inner);
    };
    if (all.type != Json::Type::object) typed(all, Json::Type::list, call.place);
    for (const Json::Member& each : all.members) take(string_at(each.place, each.key), each.value);
    for (size_t i = 0; i < all.items.size(); ++i)
      take(all.is_unordered ? nullptr : finish({Json::Type::integer, call.place, std::to_string(i)}), all.items[i]);
    return !all.is_unordered && all.members.size() < 2;
  }

  JsonPtr for_each(const Json& call, Scope& scope) {
    const JsonPtr all = expand(part_of(call, "from"), scope);
    const JsonPtr where = call.find("where");
    const JsonPtr use = call.find("use");
    const int64_t most = call.find("top") ? integer_of(*expand(call.find("top"), scope), call.place) : INT64_MAX;
    int64_t matches = 0;
    std::optional<Merger> merger;
    const bool is_ordered =
        visit_items(call, *all, {"key", "item"}, scope, [&](const JsonPtr& key, const JsonPtr& item, Scope& inner) {
          if ((where && !truth_of(*expand(where, inner), where->place)) || ++matches > most) return;
          Json part{all->type, call.place};
          if (use) {
            part = *expand(use, inner);
            spend(call.place, part.weight + kWorkOfAValue * (part.items.size() + part.members.size()));
          } else if (all->type == Json::Type::list) {
            part.items = {item};
          } else {
            part.members = {{key->text, key->place, item}};
          }
          if (!merger) merger.emplace(part.type == Json::Type::object ? part.type : Json::Type::list, call.place);
          merger->add(part);
        });
    if (!is_ordered && matches > most) leave_to_mcrouter(call.place, "'top' cuts a list whose order is not known");
    if (!merger)
      return call.find("noMatchResult") ? expand(call.find("noMatchResult"), scope) : finish({all->type, call.place});
    Json whole = merger->take();
    whole.is_unordered = whole.type == Json::Type::list && (whole.is_unordered || (!is_ordered && matches > 1));
    return finish(std::move(whole));
  }

  JsonPtr transform(const Json& call, Scope& scope) {
    const JsonPtr all = expand(part_of(call, "dictionary"), scope);
    const JsonPtr new_key = call.find("keyTransform");
    const JsonPtr new_item =
        all->type == Json::Type::list ? part_of(call, "itemTransform") : call.find("itemTransform");
    Merger merger(all->type, call.place);
    visit_items(call, *all, {"keyName", "itemName"}, scope, [&](const JsonPtr& key, const JsonPtr& item, Scope& inner) {
      const auto value = [&] { return new_item ? expand(new_item, inner) : item; };
      if (all->type == Json::Type::list)
        return merger.add({.type = all->type, .items = {value()}, .is_unordered = all->is_unordered});
      const JsonPtr keys = new_key ? expand(new_key, inner) : key;
      spend(call.place, kWorkOfAValue * keys->weight);
      for (const JsonPtr& each : keys->type == Json::Type::list ? keys->items : std::vector{keys})
        merger.put({typed(*each, Json::Type::string, call.place).text, key->place, value()});
    });
    return finish(merger.take());
  }

  std::filesystem::path folder_;
  Notes& notes_;
  Scope constants_;
  std::map<std::string, JsonPtr> macros_;
  std::map<std::string, JsonPtr> included_;
  size_t files_ = 0;
  size_t depth_ = 0;
  size_t work_ = 0;
};

}  // namespace

JsonPtr expand_macros(const Json& root, const CommandLine& flags, const std::filesystem::path& folder, Notes& notes) {
  JsonPtr expanded = Expander(flags, folder, notes).expand_file(root);
  refuse_unknown_order(*expanded, true);
  return expanded;
}

}  // namespace ketamux::conf::mcrouter
