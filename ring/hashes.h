// The key hashes of other clients and proxies, under the names that twemproxy gives them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ketamux::ring {

using KeyHash = uint32_t (*)(std::string_view key);

// clang-format off
enum class Hash : uint8_t {
  xxh3, one_at_a_time, md5, crc16, crc32, crc32a, fnv1_64, fnv1a_64, fnv1_32, fnv1a_32, hsieh, murmur, jenkins,
  murmur3_32, murmur64a
};
// clang-format on

struct HashFunction {
  std::string_view name;
  KeyHash hash;
  uint64_t range = uint64_t{1} << 32;  // all values lie below it
};

const HashFunction& function_of(Hash hash);

std::array<uint32_t, 4> md5_words(std::string_view text);
// The first four bytes of the digest, the first of them highest.
uint32_t sha1_word(std::string_view text);
uint32_t crc32a(std::string_view key);
uint32_t murmur3(std::string_view key);
// MurmurHash64A, with the seed that mcrouter uses.
uint64_t murmur64a(std::string_view key);

}  // namespace ketamux::ring
