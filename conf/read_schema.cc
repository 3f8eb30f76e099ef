#include "conf/read_schema.h"

#include <fmt/core.h>

#include "conf/values.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxNearPrefixes = 64;
constexpr uint64_t kLeastNearMemory = 64 << 10;

bool is_off(const Setting& setting) {
  if (!setting.is(Node::Kind::scalar)) return setting.is(Node::Kind::null);
  const std::string word = lower_case(setting.text());
  return word == "off" || word == "false" || word == "no";
}

std::vector<std::string> read_prefixes(const Setting& setting) {
  std::vector<std::string> prefixes;
  for (const Setting& item : setting.items()) {
    if (prefixes.size() == kMaxNearPrefixes) item.refuse(fmt::format("more than {} prefixes", kMaxNearPrefixes));
    if (item.is(Node::Kind::map)) item.refuse("put a prefix that ends in a colon in quotes, as in \"flags:\"");
    if (item.text().size() > kMaxPrefixBytes)
      item.refuse(fmt::format("a prefix has at most {} bytes", kMaxPrefixBytes));
    prefixes.push_back(item.text());
  }
  return prefixes;
}

}  // namespace

Hedge read_hedge(const Setting& setting) {
  if (!setting.is(Node::Kind::null) && is_off(setting)) return {.is_on = false};
  if (lower_case(setting.text()) == "auto") return {};
  if (setting.text().find_first_of("0123456789") == std::string::npos)
    setting.refuse(quote(setting.text()) + " is not auto, off or a duration such as 5ms");
  return {.after = setting.as(parse_duration, 1ms, 24h)};
}

std::optional<NearCache> read_near_cache(const Setting& setting) {
  if (is_off(setting)) return std::nullopt;
  NearCache cache;
  setting.read({
      {"prefixes", [&](const Setting& s) { cache.prefixes = read_prefixes(s); }},
      {"ttl", [&](const Setting& s) { cache.ttl = s.as(parse_duration, 1ms, 1h); }},
      {"memory", [&](const Setting& s) { cache.memory = s.as(parse_size, kLeastNearMemory, uint64_t{256} << 30); }},
  });
  if (cache.prefixes.empty()) setting.refuse("list the 'prefixes' of the keys that it may hold; \"\" stands for all");
  return cache;
}

void check_near_memory(const Config& config, const Setting& file) {
  size_t bytes = 0;
  for (const Pool& pool : config.pools) bytes += pool.near_cache ? pool.near_cache->memory : 0;
  if (bytes <= config.limits.memory / 4) return;
  file.refuse(
      fmt::format("near caches take {} together, which is over a quarter of limits.memory: lower "
                  "'near_cache.memory', or raise the limit to {}",
                  format_size(bytes), format_size(4 * bytes)));
}

}  // namespace ketamux::conf
