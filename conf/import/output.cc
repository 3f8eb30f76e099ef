#include "conf/import/output.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <unistd.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>

#include "conf/files.h"
#include "conf/schema.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

void emit_text(const std::string& text, bool on_one_line, YAML::Emitter& out) {
  // In a flow map, other YAML readers take a colon for the end of a key.
  const std::string_view marks = on_one_line ? "._/-" : "._/-:";
  const auto is_plain = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || marks.find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(text, is_plain)) out << YAML::DoubleQuoted;
  out << text;
}

void emit(const Node& node, bool on_one_line, YAML::Emitter& out) {
  if (node.kind == Node::Kind::scalar) {
    emit_text(node.text, on_one_line, out);
  } else if (node.kind == Node::Kind::list) {
    out << YAML::BeginSeq;
    for (const NodePtr& item : node.items) emit(*item, true, out);
    out << YAML::EndSeq;
  } else {
    out << (on_one_line ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const Entry& entry : node.entries) {
      emit_text(entry.spelling, true, out);
      emit(*entry.value, on_one_line, out);
    }
    out << YAML::EndMap;
  }
}

// The emitter replaces what is not a Unicode character, and in a name or a prefix that would move keys.
void refuse_changed_text(const Node& meant, const Node& read) {
  if (meant.text != read.text || meant.items.size() != read.items.size() || meant.entries.size() != read.entries.size())
    throw Mistake(meant.place, quote(meant.text) + " cannot be written in YAML");
  for (size_t i = 0; i < meant.items.size(); ++i) refuse_changed_text(*meant.items[i], *read.items[i]);
  for (size_t i = 0; i < meant.entries.size(); ++i)
    refuse_changed_text(*meant.entries[i].value, *read.entries[i].value);
}

void collect_ports(const Node& node, bool is_listener, bool is_backend, std::set<uint16_t>& ports) {
  for (const NodePtr& item : node.items) collect_ports(*item, is_listener, is_backend, ports);
  for (const Entry& entry : node.entries) {
    const bool is_address = entry.key == "address";
    collect_ports(*entry.value, is_address ? is_listener : entry.key == "listen",
                  is_address ? is_backend : entry.key == "backends", ports);
  }
  if (node.kind != Node::Kind::scalar || (!is_listener && !is_backend)) return;
  try {
    const Address address = parse_address(node.text, kMemcachedPort);
    if (is_listener || address.is_local() || address.host == "0.0.0.0") ports.insert(address.port);
  } catch (const std::invalid_argument& error) {
    throw Mistake(node.place, error.what());
  }
}

}  // namespace

std::string Names::take(const std::string& wish) {
  // YAML gives `<<` a meaning of its own.
  const std::string stem = is_name(wish) && wish != "<<" ? wish : "pool";
  std::string name = stem;
  for (size_t number = 2; !taken_.insert(lower_case(name)).second; ++number) name = fmt::format("{}-{}", stem, number);
  return name;
}

bool has_ipv6() {
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const sockaddr_in6 loopback{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  const bool is_bound = bind(probe, reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback) == 0;
  close(probe);
  return is_bound;
}

uint16_t free_port(const Node& config, uint16_t usual) {
  std::set<uint16_t> ports;
  collect_ports(config, false, false, ports);
  while (usual < UINT16_MAX && ports.contains(usual)) ++usual;
  return usual;
}

void place_admin(Node& config, std::vector<std::string>& notes) {
  const uint16_t port = free_port(config, kAdminPort);
  if (port == kAdminPort) return;
  put(config, "admin", fmt::format("127.0.0.1:{}", port));
  std::rotate(config.entries.begin(), config.entries.end() - 1, config.entries.end());
  notes.push_back(fmt::format("the admin port is {}, because the file uses {}", port, kAdminPort));
}

std::string to_yaml(const Node& config) {
  read_config(std::make_shared<Node>(config));
  YAML::Emitter out;
  out.SetOutputCharset(YAML::EscapeNonAscii);  // some readers take U+2028 for the end of a line
  emit(config, false, out);
  if (out.size() >= kMaxFileBytes)
    throw Mistake(config.place, "the converted file would be larger than " + format_size(kMaxFileBytes));
  std::string yaml = std::string(out.c_str()) + '\n';
  refuse_changed_text(config, *parse_document(yaml));
  return yaml;
}

}  // namespace ketamux::conf
