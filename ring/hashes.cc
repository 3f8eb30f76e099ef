#include "ring/hashes.h"

#include <endian.h>
#include <libhashkit-1.0/hashkit.h>
#include <murmurhash.h>
#include <nettle/md5.h>
#include <nettle/sha1.h>
#include <zlib.h>

#include "ring/hashed_key.h"

namespace ketamux::ring {
namespace {

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// The originals read a C char, which is signed on x86 alone. libhashkit does too, so these hashes are written out, and
// a config places keys alike on every machine.
uint32_t signed_byte(char byte) { return static_cast<uint32_t>(static_cast<int8_t>(byte)); }

uint32_t one_at_a_time(std::string_view key) {
  uint32_t hash = 0;
  for (const char byte : key) {
    hash = (hash + signed_byte(byte)) * 1025;
    hash ^= hash >> 6;
  }
  hash *= 9;
  return (hash ^ (hash >> 11)) * 32769;
}

template <uint32_t basis, uint32_t prime>
uint32_t fnv1(std::string_view key) {
  uint32_t hash = basis;
  for (const char byte : key) hash = (hash * prime) ^ signed_byte(byte);
  return hash;
}

template <uint32_t basis, uint32_t prime>
uint32_t fnv1a(std::string_view key) {
  uint32_t hash = basis;
  for (const char byte : key) hash = (hash ^ signed_byte(byte)) * prime;
  return hash;
}

// XMODEM's CRC, except that twemproxy keeps the bits that are shifted out at the top.
uint32_t crc16(std::string_view key) {
  uint32_t hash = 0;
  for (const char byte : key) {
    uint32_t remainder = (((hash >> 8) ^ static_cast<uint8_t>(byte)) & 0xff) << 8;
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder << 1) ^ ((remainder & 0x8000) != 0 ? 0x11021 : 0);
    hash = (hash << 8) ^ remainder;
  }
  return hash;
}

// SuperFastHash, but starting from 0. Debian's libhashkit is built without it.
uint32_t hsieh(std::string_view key) {
  const auto pair_at = [&](size_t at) { return bytes_of(key)[at] | uint32_t{bytes_of(key)[at + 1]} << 8; };
  uint32_t hash = 0;
  const auto stir = [&](unsigned left, uint32_t input, unsigned right) {
    hash ^= (hash << left) ^ input;
    hash += hash >> right;
  };
  for (; key.size() >= 4; key.remove_prefix(4)) {
    hash += pair_at(0);
    stir(16, pair_at(2) << 11, 11);
  }
  if (!key.empty()) hash += key.size() == 1 ? bytes_of(key)[0] : pair_at(0);
  if (key.size() == 3) stir(16, signed_byte(key[2]) << 18, 11);
  if (key.size() == 2) stir(11, 0, 17);
  if (key.size() == 1) stir(10, 0, 1);
  stir(3, 0, 5);
  stir(4, 0, 17);
  stir(25, 0, 6);
  return hash;
}

}  // namespace

std::array<uint32_t, 4> md5_words(std::string_view text) {
  md5_ctx state;
  std::array<uint32_t, 4> words;
  md5_init(&state);
  md5_update(&state, text.size(), bytes_of(text));
  md5_digest(&state, sizeof words, reinterpret_cast<uint8_t*>(words.data()));
  for (uint32_t& word : words) word = le32toh(word);
  return words;
}

uint32_t sha1_word(std::string_view text) {
  sha1_ctx state;
  uint32_t word = 0;
  sha1_init(&state);
  sha1_update(&state, text.size(), bytes_of(text));
  sha1_digest(&state, sizeof word, reinterpret_cast<uint8_t*>(&word));
  return be32toh(word);
}

uint32_t crc32a(std::string_view key) { return static_cast<uint32_t>(crc32_z(0, bytes_of(key), key.size())); }

uint32_t murmur3(std::string_view key) {
  uint32_t hash = 0;
  lmmh_x86_32(key.data(), static_cast<unsigned>(key.size()), 0, &hash);
  return hash;
}

// No library of Debian's offers it.
uint64_t murmur64a(std::string_view key) {
  constexpr uint64_t kSeed = 4193360111;
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t word) { return word ^ (word >> 47); };
  uint64_t hash = kSeed ^ (key.size() * kFactor);
  for (size_t at = 0; at < key.size(); at += 8) {
    uint64_t word = 0;
    const size_t size = key.copy(reinterpret_cast<char*>(&word), 8, at);
    hash = (hash ^ (size == 8 ? fold(le64toh(word) * kFactor) * kFactor : le64toh(word))) * kFactor;
  }
  return fold(fold(hash) * kFactor);
}

const HashFunction& function_of(Hash hash) {
  using Key = std::string_view;
  static constexpr auto kFunctions = std::to_array<HashFunction>({
      {"xxh3", native_position},
      {"one_at_a_time", one_at_a_time},
      {"md5", [](Key key) { return md5_words(key)[0]; }},
      {"crc16", crc16},
      {"crc32", [](Key key) { return (crc32a(key) >> 16) & 0x7fff; }, 0x8000},
      {"crc32a", crc32a},
      {"fnv1_64", fnv1<0x84222325, 0x1b3>},
      {"fnv1a_64", fnv1a<0x84222325, 0x1b3>},
      {"fnv1_32", fnv1<0x811c9dc5, 0x1000193>},
      {"fnv1a_32", fnv1a<0x811c9dc5, 0x1000193>},
      {"hsieh", hsieh},
      {"murmur", [](Key key) { return libhashkit_murmur(key.data(), key.size()); }},
      {"jenkins", [](Key key) { return libhashkit_jenkins(key.data(), key.size()); }},
      {"murmur3_32", murmur3},
      {"murmur64a", [](Key key) { return static_cast<uint32_t>(murmur64a(key)); }},
  });
  return kFunctions[static_cast<size_t>(hash)];
}

}  // namespace ketamux::ring
