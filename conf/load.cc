#include "conf/load.h"

#include <fmt/core.h>

#include <iostream>
#include <sstream>

#include "conf/credentials.h"
#include "conf/environment.h"
#include "conf/footprint.h"
#include "conf/import/mcrouter_flags.h"
#include "conf/schema.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

Node list(const std::vector<std::string>& texts) {
  Node node{Node::Kind::list};
  for (const std::string& text : texts) append(node, scalar_at({}, text));
  return node;
}

std::string read_yaml(const std::string& path) {
  try {
    return read_file(path);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("{}: {}", path, error.what()));
  }
}

std::string read_stdin() {
  std::string text(kMaxFileBytes + 1, '\0');
  std::cin.read(text.data(), static_cast<std::streamsize>(text.size()));
  return text.substr(0, static_cast<size_t>(std::cin.gcount()));
}

Config parse_config(const std::string& yaml, bool expands_environment) {
  try {
    const NodePtr root = parse_document(yaml);
    return read_config(expands_environment ? EnvironmentExpander().expand(root) : root);
  } catch (const Mistake&) {
    refuse_mcrouter_file(yaml);
    throw;
  }
}

std::string hint_at_variables(const std::string& yaml, const File& file) {
  std::istringstream lines(file.expands_environment ? "" : yaml);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("${") < line.find('#')) return " (the file has ${...}, which only --expand-env replaces)";
  }
  return "";
}

auto interpret(const std::string& yaml, const std::string& file_name, const auto& read) {
  try {
    if (yaml.size() > kMaxFileBytes) throw Mistake({}, "the file is larger than " + format_size(kMaxFileBytes));
    return read(yaml);
  } catch (const Mistake& mistake) {
    throw std::runtime_error(
        fmt::format("{}:{}:{}: {}", file_name, mistake.place().line, mistake.place().column, mistake.what()));
  }
}

// Such pools would take each other for proxies with different files, and contest their keys for ever.
void check_caches_agree(const Config& config) {
  for (auto one = config.pools.begin(); one != config.pools.end(); ++one) {
    const auto is_shared = [&](const Backend& each) {
      return !each.address.leads_nowhere() && std::ranges::count(one->backends, each.address, &Backend::address) != 0;
    };
    const auto other = std::find_if(config.pools.begin(), one, [&](const Pool& each) {
      return each.cache() == one->cache() && !each.has_ring_and_backends_of(*one) &&
             std::ranges::any_of(each.backends, is_shared);
    });
    if (other == one) continue;
    throw std::runtime_error(
        fmt::format("pools {} and {} share servers as the cache {}, but differ in their backends or ring; make those "
                    "equal, or give one another 'cache_name'",
                    quote(other->name), quote(one->name), quote(one->cache())));
  }
}

}  // namespace

Config load_file(const File& file) { return load_text(read_yaml(file.path), file); }

Config load_text(const std::string& yaml, const File& file) {
  try {
    Config config = interpret(yaml, file.path,
                              [&](const std::string& text) { return parse_config(text, file.expands_environment); });
    config.source = yaml;
    return config;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + hint_at_variables(yaml, file));
  }
}

Config load_to_serve(const File& file, Stamps& stamps) {
  stamps[file.path] = stamp_of(file.path);
  Config config = load_file(file);
  try {
    if (const std::string excess = why_too_large(config); !excess.empty()) throw std::runtime_error(excess);
    check_caches_agree(config);
    open_credentials(config, stamps);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}{}", file.path, error.what(), hint_at_variables(config.source, file)));
  }
  return config;
}

Imported import_file(const std::string& path, const std::string& flags) {
  const mcrouter::CommandLine command_line(flags);
  const std::string file = path.empty() ? command_line.config_file() : path;
  const auto import = [&](const std::string& text) {
    return import_text(text, command_line, std::filesystem::path(file).parent_path());
  };
  if (path == "-") return interpret(read_stdin(), "stdin", import);
  if (!file.empty()) return interpret(read_yaml(file), file, import);
  if (command_line.config_text().empty())
    throw std::runtime_error("give a FILE, or --flags with --config, --config-file or --config-str");
  return interpret(command_line.config_text(), "--flags", import);
}

// Flags become a document, so that they pass the same checks as a file.
Config load_flags(const Flags& flags) {
  Node root{Node::Kind::map};
  put(root, "backends", list(flags.backends));
  if (!flags.listen.empty()) put(root, "listen", list(flags.listen));
  if (!flags.admin.empty()) put(root, "admin", flags.admin);
  return read_config(std::make_shared<Node>(std::move(root)));
}

}  // namespace ketamux::conf
