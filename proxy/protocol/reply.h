// Cuts a backend's bytes into replies.
#pragma once

#include <optional>

#include "proxy/protocol/command.h"

namespace ketamux::protocol {

// clang-format off
enum class Code : uint8_t {
  value, end, stored, not_stored, exists, not_found, deleted, touched, number, ok, version, stats,
  va, hd, en, ns, ex, nf, me,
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
  // The text of a meta reply's flag, after its letter.
  [[nodiscard]] std::optional<std::string_view> flag(char letter) const;
  // Of a hit that was asked to show it; else 0.
  [[nodiscard]] uint64_t cas() const;
  [[nodiscard]] uint32_t client_flags() const;
};

// Misses that no backend sent. Like any reply's, their lines are followed by CRLF.
constexpr Reply kMiss{Code::end, {"END\r\n", 3}};
constexpr Reply kMetaMiss{Code::en, {"EN\r\n", 2}};

// What a meta command would have got, in place of the reply of an older server or to the classic command that was sent
// for it. False if there is no such reply.
bool translate_to_meta(Reply& reply, bool was_sent_as_classic);

struct ParsedReply {
  enum class Status : uint8_t { complete, partial_line, partial_body, invalid };

  Status status = Status::complete;
  size_t length = 0;  // of the whole reply, once its line is known
  Reply reply;
};

// `key` is that of the awaited request: an ME line may hold it raw, line breaks and all.
ParsedReply parse_reply(std::string_view input, std::string_view key);

// Whether memcached could give this reply to a well-formed command.
bool can_answer(Verb verb, Code code);

}  // namespace ketamux::protocol
