#include "conf/import/twemproxy_document.h"

#include <yaml-cpp/yaml.h>

#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kTwemproxyDepth = 3;  // pools, their keys, and the list of servers

Place place_in_file(const YAML::Mark& mark) { return {std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1}; }

// `budget` is for aliases, with which a short text can stand for a vast tree.
NodePtr copy_tree(const YAML::Node& from, const std::string& yaml, size_t depth, size_t& budget) {
  Node node{Node::Kind::null, place_in_file(from.Mark())};
  if (depth > kTwemproxyDepth || budget-- == 0) throw Mistake(node.place, "twemproxy does not take this structure");
  if (from.IsScalar()) {
    node.kind = Node::Kind::scalar;
    node.text = from.Scalar();
  } else if (from.IsSequence()) {
    node.kind = Node::Kind::list;
    for (const YAML::Node& item : from) node.items.push_back(copy_tree(item, yaml, depth + 1, budget));
  } else if (from.IsMap()) {
    node.kind = Node::Kind::map;
    for (const auto& pair : from) {
      const YAML::Mark mark = pair.first.Mark();
      if (!pair.first.IsScalar() && !pair.first.IsNull()) throw Mistake(place_in_file(mark), "expected a key here");
      const size_t at = std::min<size_t>(mark.pos, yaml.size());
      const std::string key =
          pair.first.IsNull() ? yaml.substr(at, yaml.find_first_of(": \n", at) - at) : pair.first.Scalar();
      node.entries.push_back(
          {lower_case(key), place_in_file(mark), copy_tree(pair.second, yaml, depth + 1, budget), key});
    }
  }
  return std::make_shared<Node>(std::move(node));
}

}  // namespace

// Our own reader comes first, because it explains broken YAML better. Only its rules for keys are too strict.
NodePtr parse_twemproxy_document(const std::string& yaml) {
  try {
    return parse_document(yaml);
  } catch (const Mistake& mistake) {
    const std::string_view cause = mistake.what();
    if (!cause.starts_with("duplicate key") && !cause.starts_with("expected a key")) throw;
    try {
      const std::vector<YAML::Node> documents = YAML::LoadAll(yaml);
      size_t budget = yaml.size();
      if (documents.size() == 1) return copy_tree(documents[0], yaml, 0, budget);
    } catch (const YAML::Exception& error) {
      throw Mistake(place_in_file(error.mark), "not valid YAML: " + quote(error.msg));
    }
    throw;
  }
}

}  // namespace ketamux::conf
