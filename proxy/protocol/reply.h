// Cuts a backend's bytes into replies.
#pragma once

#include <array>
#include <optional>

#include "proxy/base/bytes.h"
#include "proxy/protocol/command.h"

namespace ketamux::protocol {

// clang-format off
enum class Code : uint8_t {
  value, end, stored, not_stored, exists, not_found, deleted, touched, number, ok, version, stats,
  va, hd, en, ns, ex, nf, me,
  unknown_command,  // a bare ERROR. No requester is given it
  error  // CLIENT_ERROR or SERVER_ERROR
};
// clang-format on

// The views point into the input.
struct Reply {
  Code code = Code::end;
  std::string_view line;  // without CRLF
  std::string_view body;  // the value and its CRLF, or all further lines of a report of stats
  std::string_view key;   // of a VALUE

  // The line, its CRLF and the body.
  [[nodiscard]] std::string_view bytes() const { return {line.data(), line.size() + kCrlf.size() + body.size()}; }
  [[nodiscard]] bool is_miss() const { return code == Code::end || code == Code::en; }
  // The same reply in a copy of its bytes.
  [[nodiscard]] Reply moved_to(std::string_view copy) const {
    const auto moved = [&](std::string_view part) {
      return part.empty() ? "" : copy.substr(part.data() - line.data(), part.size());
    };
    return {code, moved(line), moved(body), moved(key)};
  }
  // The text of a meta reply's flag, after its letter.
  [[nodiscard]] std::optional<std::string_view> flag(char letter) const;
  // Of a hit that was asked to show it; else 0.
  [[nodiscard]] uint64_t cas() const;
  [[nodiscard]] uint32_t client_flags() const;
};

// Misses that no backend sent. Like any reply's, their lines are followed by CRLF.
constexpr Reply kMiss{Code::end, {"END\r\n", 3}};
constexpr Reply kMetaMiss{Code::en, {"EN\r\n", 2}};

struct ParsedReply {
  enum class Status : uint8_t { complete, partial_line, partial_body, invalid };

  Status status = Status::complete;
  size_t length = 0;  // of the whole reply, once its line is known
  Reply reply;
};

// `key` is that of the awaited request: an ME line may hold it raw, line breaks and all.
ParsedReply parse_reply(std::string_view input, std::string_view key);

constexpr ptrdiff_t kMostSizeDigits = 10;

// Steps over a space and a number. Only a size is used, and that cannot overflow.
inline bool take_number(const char*& at, const char* end, ptrdiff_t most_digits, uint64_t& number) {
  if (at == end || *at != ' ') return false;
  const char* const first = ++at;
  number = 0;
  for (unsigned digit; at != end && (digit = static_cast<unsigned char>(*at) - unsigned{'0'}) < 10; ++at)
    number = 10 * number + digit;
  return at != first && at - first <= most_digits;
}

// What follows the key of a VALUE: its flags, its size and perhaps its CAS.
inline bool take_value_numbers(const char*& at, const char* end, uint64_t& size) {
  uint64_t unused = 0;
  if (end - at > 2 && at[0] == ' ' && at[1] >= '0' && at[1] <= '9' && at[2] == ' ') {
    at += 2;  // most clients' flags have one digit
  } else if (!take_number(at, end, kMostSizeDigits, unused)) {
    return false;
  }
  return take_number(at, end, kMostSizeDigits, size) && (at == end || *at != ' ' || take_number(at, end, 20, unused));
}

// What parse_reply() would give, and quicker, if `input` starts with a whole VALUE for the key that follows the space
// in `spaced_key`. Else false.
inline bool parse_hit(std::string_view input, std::string_view spaced_key, Reply& reply) {
  constexpr std::string_view kWord = "VALUE";
  if (input.size() < kWord.size() + spaced_key.size() || !input.starts_with(kWord) ||
      !base::is_copy_of(input.data() + kWord.size(), spaced_key))
    return false;
  const char* const end = input.data() + input.size();
  const char* at = input.data() + kWord.size() + spaced_key.size();
  uint64_t size = 0;
  if (!take_value_numbers(at, end, size) || static_cast<size_t>(end - at) < size + 2 * kCrlf.size()) return false;
  reply = {Code::value,
           {input.data(), at},
           {at + kCrlf.size(), size + kCrlf.size()},
           {input.data() + kWord.size() + 1, spaced_key.size() - 1}};
  return std::string_view(at, kCrlf.size()) == kCrlf && reply.body.ends_with(kCrlf);
}

// Whether memcached could give this reply to a well-formed command.
bool can_answer(Verb verb, Code code);

}  // namespace ketamux::protocol
