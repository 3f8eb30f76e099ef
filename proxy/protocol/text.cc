#include "proxy/protocol/text.h"

namespace ketamux::protocol {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

struct Number {
  uint64_t magnitude;
  bool negative;

  [[nodiscard]] uint64_t bits() const { return negative ? 0 - magnitude : magnitude; }
};

// The grammar of strtol, which cannot be used on text that does not end in NUL.
std::optional<Number> scan(std::string_view token) {
  while (!token.empty() && is_space(token.front())) token.remove_prefix(1);
  Number number{0, token.starts_with('-')};
  if (number.negative || token.starts_with('+')) token.remove_prefix(1);
  const char* const last = token.data() + token.size();
  const auto [end, error] = std::from_chars(token.data(), last, number.magnitude);
  if (error != std::errc() || (end != last && !is_space(*end))) return std::nullopt;
  return number;
}

}  // namespace

Tokens::Tokens(std::string_view line) {
  for (auto token = next_token(line); !token.empty() && size_ < kMost; token = next_token(line)) {
    starts_[size_] = token.data();
    lengths_[size_++] = token.size();
  }
}

std::optional<uint64_t> parse_u64(std::string_view token) {
  const auto number = scan(token);
  if (!number || (number->negative && number->bits() > INT64_MAX)) return std::nullopt;
  return number->bits();
}

std::optional<uint32_t> parse_u32(std::string_view token) {
  const auto number = parse_u64(token);
  if (!number) return std::nullopt;
  return static_cast<uint32_t>(*number);
}

std::optional<int32_t> parse_i32(std::string_view token) {
  const auto number = scan(token);
  if (!number || number->magnitude > uint64_t{INT64_MAX} + (number->negative ? 1 : 0)) return std::nullopt;
  return static_cast<int32_t>(number->bits());
}

}  // namespace ketamux::protocol
