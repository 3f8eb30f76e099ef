// Tokens and numbers as memcached 1.6.18 reads them, and a line to write them into.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "proxy/base/bytes.h"

namespace ketamux::protocol {

// Takes the next token off `rest`; empty at the end. Only a space separates tokens.
inline std::string_view next_token(std::string_view& rest) {
  const char* first = rest.data();
  const char* const end = first + rest.size();
  while (first != end && *first == ' ') ++first;
  // Verbs, flags and numbers are over before a call to memchr would have begun.
  const char* last = first;
  const char* const far = first + std::min<ptrdiff_t>(end - first, 5);
  while (last != far && *last != ' ') ++last;
  if (last == far && last != end) {
    const void* const space = std::memchr(last, ' ', end - last);
    last = space == nullptr ? end : static_cast<const char*>(space);
  }
  rest = {last, end};
  return {first, last};
}

// The same, where the token is likely to be long.
inline std::string_view next_key(std::string_view& rest) {
  const char* first = rest.data();
  const char* const end = first + rest.size();
  while (first != end && *first == ' ') ++first;
  const char* last = base::end_of_word(first, end);
  while (last != end && *last != ' ') last = base::end_of_word(last + 1, end);
  rest = {last, end};
  return {first, last};
}

// Letters to test against, faster than a search of their text.
class Letters {
 public:
  constexpr Letters() = default;
  consteval Letters(const char* letters) {
    for (const char letter : std::string_view(letters)) add(letter);
  }
  constexpr void add(char letter) { words_[byte(letter) / 64] |= uint64_t{1} << byte(letter) % 64; }
  [[nodiscard]] constexpr bool has(char letter) const {
    return (words_[byte(letter) / 64] >> byte(letter) % 64 & 1) != 0;
  }

 private:
  static constexpr size_t byte(char letter) { return static_cast<unsigned char>(letter); }

  std::array<uint64_t, 4> words_{};
};

// The first tokens of a line. Like memcached it stops at 23, more than any command but a retrieval may have.
class Tokens {
 public:
  explicit Tokens(std::string_view line);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view operator[](size_t i) const {
    return i < size_ ? std::string_view(starts_[i], lengths_[i]) : std::string_view();
  }
  [[nodiscard]] std::string_view back() const { return (*this)[size_ - 1]; }

 private:
  static constexpr size_t kMost = 23;
  std::array<const char*, kMost> starts_;
  std::array<size_t, kMost> lengths_;
  size_t size_ = 0;
};

// These accept a sign and white space, and the 32-bit ones wrap, because memcached's do.
std::optional<uint64_t> parse_u64(std::string_view token);
std::optional<uint32_t> parse_u32(std::string_view token);
std::optional<int32_t> parse_i32(std::string_view token);

// Digits and nothing else, as a server writes them.
inline std::optional<uint64_t> parse_digits(std::string_view token) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
  if (error != std::errc() || end != token.data() + token.size()) return std::nullopt;
  return number;
}

// Room for any line that is made of validated parts.
class Line {
 public:
  Line() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the bytes in `Line{}`

  Line& clear() {
    size_ = 0;
    return *this;
  }
  Line& operator<<(std::string_view text) {
    assert(text.size() <= bytes_.size() - size_);
    size_ = base::copy_short(bytes_.data() + size_, text) - bytes_.data();
    return *this;
  }
  Line& operator<<(char letter) {
    assert(size_ < bytes_.size());
    bytes_[size_++] = letter;
    return *this;
  }
  Line& operator<<(std::integral auto number) {
    size_ = std::to_chars(bytes_.data() + size_, bytes_.data() + bytes_.size(), number).ptr - bytes_.data();
    return *this;
  }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 4096> bytes_;
  size_t size_ = 0;
};

}  // namespace ketamux::protocol
