#include "conf/load.h"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "conf/schema.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

NodePtr scalar(const std::string& text) { return std::make_shared<Node>(Node{Node::Kind::scalar, {}, text, {}, {}}); }

NodePtr list(const std::vector<std::string>& texts) {
  Node node{Node::Kind::list, {}, {}, {}, {}};
  for (const std::string& text : texts) node.items.push_back(scalar(text));
  return std::make_shared<Node>(std::move(node));
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string yaml(kMaxFileBytes + 1, '\0');
  file.read(yaml.data(), static_cast<std::streamsize>(yaml.size()));
  if (!file.is_open() || file.bad()) {
    throw std::runtime_error(fmt::format("{}: cannot read the file: {}", path, std::generic_category().message(errno)));
  }
  yaml.resize(static_cast<size_t>(file.gcount()));
  return yaml;
}

template <typename Result>
Result interpret(const std::string& yaml, const std::string& file_name, Result (*read)(const NodePtr&)) {
  try {
    if (yaml.size() > kMaxFileBytes) throw Mistake({}, "the file is larger than " + format_size(kMaxFileBytes));
    return read(parse_document(yaml));
  } catch (const Mistake& mistake) {
    throw std::runtime_error(
        fmt::format("{}:{}:{}: {}", file_name, mistake.place().line, mistake.place().column, mistake.what()));
  }
}

}  // namespace

Config load_file(const std::string& path) { return load_text(read_file(path), path); }

Config load_text(const std::string& yaml, const std::string& file_name) {
  Config config = interpret(yaml, file_name, read_config);
  config.source = yaml;
  return config;
}

Imported import_file(const std::string& path) { return interpret(read_file(path), path, import_twemproxy); }

// Flags become a document, so that they pass the same checks as a file.
Config load_flags(const Flags& flags) {
  Node root{Node::Kind::map, {}, {}, {}, {{"backends", {}, list(flags.backends)}}};
  if (!flags.listen.empty()) root.entries.push_back({"listen", {}, list(flags.listen)});
  if (!flags.admin.empty()) root.entries.push_back({"admin", {}, scalar(flags.admin)});
  return read_config(std::make_shared<Node>(std::move(root)));
}

}  // namespace ketamux::conf
