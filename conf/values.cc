#include "conf/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <vector>

namespace ketamux::conf {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

// The largest first, for formatting. K, M and G are binary, as in memcached's own options.
constexpr std::array<Unit, 14> kSizeUnits{{{"GiB", 1 << 30},
                                           {"MiB", 1 << 20},
                                           {"KiB", 1 << 10},
                                           {"B", 1},
                                           {"GB", 1'000'000'000},
                                           {"MB", 1'000'000},
                                           {"KB", 1'000},
                                           {"Gi", 1 << 30},
                                           {"Mi", 1 << 20},
                                           {"Ki", 1 << 10},
                                           {"G", 1 << 30},
                                           {"M", 1 << 20},
                                           {"K", 1 << 10},
                                           {"", 1}}};
constexpr std::array<Unit, 5> kTimeUnits{{{"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}, {"d", 86'400'000}}};

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number)) return std::nullopt;
  std::string_view name = text.substr(static_cast<size_t>(end - text.data()));
  if (name.starts_with(' ')) name.remove_prefix(1);
  for (const Unit& unit : units) {
    if (lower_case(unit.name) == lower_case(name)) return std::round(number * static_cast<double>(unit.factor));
  }
  return std::nullopt;
}

// Of one part or several, as in 1m30s.
std::optional<double> parse_milliseconds(std::string_view text) {
  const auto is_letter = [](unsigned char each) { return std::isalpha(each) != 0; };
  double sum = 0;
  do {
    const auto* const end = std::find_if_not(std::ranges::find_if(text, is_letter), text.end(), is_letter);
    const std::optional<double> part = parse_quantity({text.begin(), end}, kTimeUnits);
    if (!part || (*part < 0 && (sum != 0 || end != text.end()))) return std::nullopt;
    sum += *part;
    text = {end, text.end()};
    if (text.starts_with(' ')) text.remove_prefix(1);
  } while (!text.empty());
  return sum;
}

std::string format_quantity(uint64_t amount, std::span<const Unit> units) {
  const Unit& unit = *std::ranges::find_if(units, [&](const Unit& u) { return amount % u.factor == 0; });
  return fmt::format("{}{}", amount / unit.factor, unit.name);
}

uint64_t within(std::string_view text, double amount, uint64_t least, uint64_t most, std::span<const Unit> units) {
  if (amount < static_cast<double>(least) || amount > static_cast<double>(most)) {
    throw std::invalid_argument(fmt::format("{} is not between {} and {}", quote(text), format_quantity(least, units),
                                            format_quantity(most, units)));
  }
  return static_cast<uint64_t>(amount);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

bool is_control(unsigned char byte) { return byte < 0x20 || byte == 0x7f; }

}  // namespace

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least || count > most) {
    throw std::invalid_argument(fmt::format("{} is not a whole number from {} to {}", quote(text), least, most));
  }
  return count;
}

uint64_t parse_size(std::string_view text, uint64_t least, uint64_t most) {
  const auto bytes = parse_quantity(text, kSizeUnits);
  if (!bytes) throw std::invalid_argument(fmt::format("{} is not a size such as 512KiB or 16MiB", quote(text)));
  return within(text, *bytes, least, most, kSizeUnits);
}

std::chrono::milliseconds parse_duration(std::string_view text, std::chrono::milliseconds least,
                                         std::chrono::milliseconds most) {
  const auto amount = parse_milliseconds(text);
  if (!amount) {
    throw std::invalid_argument(
        fmt::format("{} is not a duration: write a number and a unit (ms, s, m, h or d), as in 500ms", quote(text)));
  }
  return std::chrono::milliseconds(
      within(text, *amount, static_cast<uint64_t>(least.count()), static_cast<uint64_t>(most.count()), kTimeUnits));
}

double parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const char* const end = text.data() + text.size() - (is_percent ? 1 : 0);
  double share = 0;
  const bool is_number = std::from_chars(text.data(), end, share).ptr == end;
  share /= is_percent ? 100 : 1;
  if (is_number && share > 0 && share <= 1) return share;
  throw std::invalid_argument(quote(text) + " is not a share above 0 and up to 1, such as 0.1 or 10%");
}

unsigned parse_mode(std::string_view text) {
  const std::string digits(text.starts_with("0o") ? text.substr(2)
                                                  : text.substr(text.size() == 4 && text[0] == '0' ? 1 : 0));
  if (digits.size() != 3 || digits.find_first_not_of("01234567") != std::string::npos)
    throw std::invalid_argument(quote(text) + " is not a mode such as 0660");
  return static_cast<unsigned>(std::stoul(digits, nullptr, 8));
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  throw std::invalid_argument(fmt::format("{} is neither true nor false", quote(text)));
}

size_t parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, lower_case(text));
  if (found == choices.end()) {
    throw std::invalid_argument(fmt::format("unknown value {}; expected {}", quote(text), fmt::join(choices, ", ")));
  }
  return static_cast<size_t>(found - choices.begin());
}

std::string format_size(uint64_t bytes) { return format_quantity(bytes, kSizeUnits); }

std::string format_duration(std::chrono::milliseconds duration) {
  if (duration.count() == 0) return "0s";
  return format_quantity(static_cast<uint64_t>(duration.count()), kTimeUnits);
}

std::string suggest(std::string_view text, std::span<const std::string_view> choices) {
  const std::string word = lower_case(text.substr(0, 64));
  const auto nearest = std::ranges::min(choices, {}, [&](std::string_view c) { return edit_distance(word, c); });
  if (edit_distance(word, nearest) <= 2) return fmt::format("did you mean '{}'?", nearest);
  return fmt::format("expected {}", fmt::join(choices, ", "));
}

std::string quote(std::string_view text) {
  constexpr size_t kShown = 80;
  std::string quoted = "'";
  for (const char c : text.substr(0, kShown)) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += is_control(byte) || byte > 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return quoted + (text.size() > kShown ? "...'" : "'");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool has_control_bytes(std::string_view text) { return std::ranges::any_of(text, is_control); }

}  // namespace ketamux::conf
