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

// Decodes as memcached does, so that a key is hashed by the bytes it is stored under. No library is this lax: foreign
// characters are skipped, '=' counts anywhere in a group, and the first padded group ends the key.
bool decode_key(std::string_view encoded, Line& key);

// The one spelling that memcached gives back.
void encode_key(std::string_view key, Line& line);

// Each clears the line and begins a meta command for any key.
Line& start_meta(std::string_view verb, std::string_view key, Line& line);
Line& start_store(std::string_view key, size_t size, Line& line);

}  // namespace ketamux::protocol
