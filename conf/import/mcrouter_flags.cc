#include "conf/import/mcrouter_flags.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace ketamux::conf::mcrouter {
namespace {

constexpr std::string_view kFileScheme = "file:";

struct Flag {
  std::string_view name;
  char letter = 0;
  bool is_toggle = false;
};

constexpr auto kFlags = std::to_array<Flag>({
    {"acl-checker-enforce", 0, true},
    {"allow-only-gets", 0, true},
    {"big-value-split-threshold"},
    {"config"},
    {"config-file", 'f'},
    {"config-params"},
    {"config-str"},
    {"cross-cluster-timeout-ms"},
    {"cross-region-timeout-ms"},
    {"disable-miss-on-get-errors", 0, true},
    {"enable-flush-cmd", 0, true},
    {"listen-addresses"},
    {"num-proxies"},
    {"pem-ca-path"},
    {"pem-cert-path"},
    {"pem-key-path"},
    {"port", 'p'},
    {"prefix-acl-checker-enable", 0, true},
    {"proxy-threads"},
    {"route-prefix", 'R'},
    {"send-invalid-route-to-default", 0, true},
    {"server-pem-ca-path"},
    {"server-pem-cert-path"},
    {"server-pem-key-path"},
    {"server-timeout", 't'},
    {"ssl-port"},
    {"ssl-require-peer-certs", 0, true},
    {"timeouts-until-tko"},
    {"unix-domain-sock"},
    {"within-cluster-timeout-ms"},
});

[[noreturn]] void refuse_flags(const std::string& cause) { throw std::runtime_error("--flags: " + cause); }

bool can_be_escaped(char c, char open_quote) {
  return open_quote == 0 || (open_quote == '"' && std::string_view("\"\\$`\n").find(c) != std::string_view::npos);
}

// As a shell does, but nothing is expanded.
std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char open_quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    char c = line[at];
    const char next = at + 1 < line.size() ? line[at + 1] : ' ';
    const bool escapes = c == '\\' && can_be_escaped(next, open_quote);
    if (escapes && (next == '\n' || next == '\r')) {
      at = std::min(line.find('\n', at), line.size());
      continue;
    }
    if (open_quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (escapes) {
      c = next;
      ++at;
    } else if (c == open_quote || (open_quote == 0 && (c == '"' || c == '\''))) {
      open_quote = open_quote == 0 ? c : '\0';
      continue;
    }
    words.back() += c;
  }
  if (open_quote != 0) refuse_flags(fmt::format("a quotation is not closed: add {}", open_quote));
  return words;
}

// As with getopt_long, a name can be cut short while it fits only one flag.
const Flag* flag_written(std::string_view word) {
  const Flag* found = nullptr;
  size_t fitting = 0;
  for (const Flag& flag : kFlags) {
    if (word.starts_with("--") ? word.substr(2) == flag.name : word[1] == flag.letter) return &flag;
    if (!word.starts_with("--") || !flag.name.starts_with(word.substr(2))) continue;
    found = &flag;
    ++fitting;
  }
  return fitting == 1 ? found : nullptr;
}

// --name, --name=value, -n or -nvalue.
std::pair<std::string, std::optional<std::string>> split_flag(const std::string& word) {
  if (word.size() < 2 || word[0] != '-') {
    refuse_flags(fmt::format("mcrouter takes {} for a flavor, a file of further flags. Write those out", quote(word)));
  }
  const size_t end = word[1] == '-' ? word.find('=') : 2;
  if (end >= word.size()) return {word, std::nullopt};
  return {word.substr(0, end), word.substr(word[1] == '-' ? end + 1 : end)};
}

uint64_t count_for(const std::string& flag, std::string_view text, uint64_t least, uint64_t most) {
  try {
    return parse_count(text, least, most);
  } catch (const std::invalid_argument& error) {
    refuse_flags(fmt::format("--{}: {}", flag, error.what()));
  }
}

}  // namespace

std::optional<RoutingPrefix> RoutingPrefix::parse(std::string_view text) {
  if (text.starts_with('/')) text.remove_prefix(1);
  if (text.ends_with('/')) text.remove_suffix(1);
  if (std::ranges::count(text, '/') != 1 || text.starts_with('/') || text.ends_with('/')) return std::nullopt;
  const size_t slash = text.find('/');
  return RoutingPrefix{std::string(text.substr(0, slash)), std::string(text.substr(slash + 1))};
}

CommandLine::CommandLine(std::string_view line) {
  const std::vector<std::string> words = split_words(line);
  is_given_ = !words.empty();
  for (size_t at = is_given_ && words[0].ends_with("mcrouter") && !words[0].starts_with('-') ? 1 : 0; at < words.size();
       ++at) {
    auto [written, value] = split_flag(words[at]);
    const Flag* const flag = flag_written(written);
    const bool has_more = at + 1 < words.size();
    if (flag == nullptr) {
      left_out_.insert(quote(written));
      if (!value && has_more && !words[at + 1].starts_with('-')) ++at;
      continue;
    }
    if (!value && !flag->is_toggle && !has_more) refuse_flags(quote(written) + " needs a value");
    if (!value) value = flag->is_toggle ? "true" : words[++at];
    values_[std::string(flag->name)] = *value;
  }
  refuse_what_cannot_be_kept();
}

void CommandLine::refuse_what_cannot_be_kept() const {
  if (number("big-value-split-threshold", 0, UINT32_MAX) != 0) {
    refuse_flags(
        "--big-value-split-threshold has no equal, and values that are split cannot be read. Raise memcached's -I, "
        "flush the servers, and remove the flag to import the rest");
  }
  for (const char* flag : {"allow-only-gets", "acl-checker-enforce", "prefix-acl-checker-enable"}) {
    if (is_on(flag))
      refuse_flags(fmt::format(
          "--{} does not convert, so clients could do more than before. Remove it to import the rest", flag));
  }
}

bool CommandLine::is_on(const std::string& flag) const {
  const std::string word = lower_case(text(flag));
  if (word == "true" || word == "1") return true;
  if (word != "false" && word != "0" && has(flag))
    refuse_flags(fmt::format("--{}: {} is neither true nor false", flag, quote(word)));
  return false;
}

std::string CommandLine::text(const std::string& flag) const { return has(flag) ? values_.at(flag) : ""; }

std::vector<std::string> CommandLine::list(const std::string& flag) const {
  const std::string all = text(flag);
  std::vector<std::string> parts;
  for (size_t start = 0; start < all.size(); start += parts.back().size() + 1)
    parts.push_back(all.substr(start, all.find(',', start) - start));
  return parts;
}

uint64_t CommandLine::number(const std::string& flag, uint64_t least, uint64_t most) const {
  return has(flag) ? count_for(flag, text(flag), least, most) : 0;
}

uint64_t CommandLine::timeout(const std::string& flag) const { return number(flag, 0, 24 * 60 * 60 * 1000); }

std::vector<uint16_t> CommandLine::ports(const std::string& flag) const {
  std::vector<uint16_t> all;
  for (const std::string& port : list(flag)) all.push_back(static_cast<uint16_t>(count_for(flag, port, 1, UINT16_MAX)));
  return all;
}

std::optional<RoutingPrefix> CommandLine::route_prefix() const {
  std::optional<RoutingPrefix> prefix = RoutingPrefix::parse(text("route-prefix"));
  if (!prefix && has("route-prefix"))
    refuse_flags(fmt::format("--route-prefix: {} is not of the form /region/cluster/", quote(text("route-prefix"))));
  return prefix;
}

std::string CommandLine::config_file() const {
  if (text("config").starts_with(kFileScheme)) return text("config").substr(kFileScheme.size());
  return config_text().empty() ? text("config-file") : "";
}

std::string CommandLine::config_text() const {
  if (text("config").starts_with(kFileScheme)) return "";
  return text(text("config").empty() ? "config-str" : "config");
}

}  // namespace ketamux::conf::mcrouter
