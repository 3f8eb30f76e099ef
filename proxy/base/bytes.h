// Copies, compares and searches of text as short as a key, which are over before a call into libc would have begun.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ketamux::base {

// Any length from `step` to twice that, as two pieces that overlap.
template <size_t step>
void copy_ends(char* to, std::string_view text) {
  std::memcpy(to, text.data(), step);
  std::memcpy(to + text.size() - step, text.data() + text.size() - step, step);
}

// Returns the end of the copy.
inline char* copy_short(char* to, std::string_view text) {
  const size_t size = text.size();
  if (size >= 8) {
    if (size > 32) {
      std::memcpy(to, text.data(), size);
    } else {
      size >= 16 ? copy_ends<16>(to, text) : copy_ends<8>(to, text);
    }
  } else if (size >= 2) {
    size >= 4 ? copy_ends<4>(to, text) : copy_ends<2>(to, text);
  } else if (size == 1) {
    *to = text[0];
  }
  return to + size;
}

template <typename Word>
Word word_at(const char* at) {
  Word word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// `bytes` has at least the length of `text`.
inline bool is_copy_of(const char* bytes, std::string_view text) {
  const size_t size = text.size();
  if (size < 8 || size > 32) return std::memcmp(bytes, text.data(), size) == 0;
  const auto difference = [&](size_t at) {
    return word_at<uint64_t>(bytes + at) ^ word_at<uint64_t>(text.data() + at);
  };
  return (difference(0) | difference(size - 8) | (size > 16 ? difference(8) | difference(size - 16) : 0)) == 0;
}

// The first space or control byte, or `end`.
inline const char* end_of_word(const char* at, const char* end) {
#ifdef __SSE2__
  // NOLINTBEGIN(portability-simd-intrinsics): the loop below does without
  for (; end - at >= 16; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const int found = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes));
    if (found != 0) return at + __builtin_ctz(found);
  }
  // NOLINTEND(portability-simd-intrinsics)
#endif
  while (at != end && static_cast<unsigned char>(*at) > ' ') ++at;
  return at;
}

}  // namespace ketamux::base
