// Replaces ${NAME} and ${NAME:-default} in a document's values. `$${` stands for `${`.
//
// The YAML has been parsed by then, so a variable can hold any text, and stays within its one value.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "conf/document.h"
#include "conf/files.h"
#include "conf/values.h"

namespace ketamux::conf {

class EnvironmentExpander {
 public:
  // Aliases lead to the same node, which is expanded once. Throws Mistake.
  NodePtr expand(const NodePtr& node) {
    NodePtr& known = expanded_[node.get()];
    if (known) return known;
    Node copy = *node;
    copy.text = expand_text(node->text, node->place);
    for (NodePtr& item : copy.items) item = expand(item);
    for (Entry& entry : copy.entries) entry.value = expand(entry.value);
    return known = std::make_shared<Node>(std::move(copy));
  }

 private:
  std::string expand_text(std::string_view rest, Place place) {
    std::string text;
    for (size_t start = 0; (start = rest.find("${")) != std::string_view::npos;) {
      text += rest.substr(0, start);
      if (start > 0 && rest[start - 1] == '$') {
        text += '{';
        rest.remove_prefix(start + 2);
        continue;
      }
      const size_t end = rest.find('}', start);
      if (end == std::string_view::npos) throw Mistake(place, "this ${ is not closed");
      text += value_of(rest.substr(start + 2, end - start - 2), place);
      rest.remove_prefix(end + 1);
    }
    return text += rest;
  }

  std::string_view value_of(std::string_view reference, Place place) {
    const size_t divide = reference.find(":-");
    const std::string name(reference.substr(0, divide));
    const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || !std::ranges::all_of(name, is_allowed) || reference.find("${") != std::string_view::npos)
      throw Mistake(place, fmt::format("expected ${{NAME}} or ${{NAME:-default}}, not {}", quote(reference)));
    const char* const found = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets any
    if (found == nullptr && divide == std::string_view::npos)
      throw Mistake(place, fmt::format("the variable {} is not set, and has no default", quote(name)));
    const std::string_view value = found != nullptr ? found : "";
    if ((added_ += value.size()) > kMaxFileBytes)
      throw Mistake(place, "the variables add more than " + format_size(kMaxFileBytes));
    return value.empty() && divide != std::string_view::npos ? reference.substr(divide + 2) : value;
  }

  std::map<const Node*, NodePtr> expanded_;
  size_t added_ = 0;
};

}  // namespace ketamux::conf
