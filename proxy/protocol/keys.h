// Keys that the meta commands carry in base64.
#pragma once

#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// The limit of 250 bytes holds for the encoded text.
constexpr size_t kMaxEncodedKeyBytes = 186;

// Whether a command line can hold the key as it is.
inline bool is_text_key(std::string_view key) {
  return std::ranges::none_of(key, [](char c) { return c == ' ' || c == '\n' || c == '\0'; });
}

constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

inline bool is_base64(char c) { return c == '=' || kBase64Digits.find(c) != std::string_view::npos; }

// Decodes as memcached does, so that a key is hashed by the bytes it is stored under. No library is this lax: foreign
// characters are skipped, '=' counts anywhere in a group, and the first padded group ends the key.
inline bool decode_key(std::string_view encoded, Line& key) {
  const auto length = std::ranges::count_if(encoded, is_base64);
  if (length == 0 || length % 4 != 0) return false;
  key.clear();
  size_t group = 0;
  int digits = 0;
  int padding = 0;
  for (const char c : encoded) {
    if (!is_base64(c)) continue;
    group = (group << 6) | (c == '=' ? 0 : kBase64Digits.find(c));
    padding += c == '=' ? 1 : 0;
    if (++digits % 4 != 0) continue;
    for (int i = 0; i < 3 - padding; ++i) key << static_cast<char>(group >> (16 - 8 * i));
    if (padding != 0) break;
  }
  return padding <= 2;
}

// The one spelling that memcached gives back.
inline void encode_key(std::string_view key, Line& line) {
  for (size_t at = 0; at < key.size(); at += 3) {
    const std::string_view bytes = key.substr(at, 3);
    size_t group = 0;
    for (size_t i = 0; i < bytes.size(); ++i) group |= size_t{static_cast<uint8_t>(bytes[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) line << (i <= bytes.size() ? kBase64Digits[(group >> (18 - 6 * i)) & 63] : '=');
  }
}

// Each clears the line and begins a meta command for any key.
inline Line& start_meta(std::string_view verb, std::string_view key, Line& line) {
  line.clear() << verb << ' ';
  if (is_text_key(key)) return line << key;
  encode_key(key, line);
  return line << " b";
}

inline Line& start_store(std::string_view key, size_t size, Line& line) {
  line.clear() << "ms ";
  if (is_text_key(key)) return line << key << ' ' << size;
  encode_key(key, line);
  return line << ' ' << size << " b";
}

}  // namespace ketamux::protocol
