#include "proxy/protocol/reply.h"

#include <algorithm>
#include <cstring>

#include "proxy/protocol/text.h"

namespace ketamux::protocol {
namespace {

using ReplyStatus = ParsedReply::Status;

struct Word {
  std::string_view text;
  Code code;
  bool stands_alone;
};

// An ERROR with more words is missing on purpose: by that, a server turns the connection away.
constexpr std::array<Word, 20> kWords{{
    {"END", Code::end, true},
    {"STORED", Code::stored, true},
    {"HD", Code::hd, false},
    {"EN", Code::en, false},
    {"NS", Code::ns, false},
    {"EX", Code::ex, false},
    {"NF", Code::nf, false},
    {"NOT_STORED", Code::not_stored, true},
    {"EXISTS", Code::exists, true},
    {"NOT_FOUND", Code::not_found, true},
    {"DELETED", Code::deleted, true},
    {"TOUCHED", Code::touched, true},
    {"OK", Code::ok, false},
    {"ME", Code::me, false},
    {"VERSION", Code::version, false},
    {"STAT", Code::stats, false},
    {"CONFIG", Code::stats, false},  // a cluster's list of members
    {"CLIENT_ERROR", Code::error, false},
    {"SERVER_ERROR", Code::error, false},
    {"ERROR", Code::unknown_command, true},
}};

// Takes the code off `rest`.
std::optional<Code> take_code(std::string_view& rest) {
  if (rest.starts_with("VA ")) {  // by far the commonest
    rest.remove_prefix(2);
    return Code::va;
  }
  if (rest.starts_with(' ')) return std::nullopt;
  const std::string_view first = next_token(rest);
  for (const Word& word : kWords) {
    if (first.starts_with(word.text[0]) && word.text == first)
      return word.stands_alone && !rest.empty() ? std::nullopt : std::optional(word.code);
  }
  return rest.empty() && parse_digits(first) ? std::optional(Code::number) : std::nullopt;
}

constexpr std::string_view kValue = "VALUE ";

bool read_value_line(Reply& reply, uint64_t& size) {
  const char* const key = reply.line.data() + kValue.size();
  const char* const end = reply.line.data() + reply.line.size();
  const auto* at = static_cast<const char*>(std::memchr(key, ' ', end - key));
  if (at == nullptr) return false;
  reply.key = {key, at};
  return take_value_numbers(at, end, size) && at == end;
}

// Where the search for the line's end may start.
size_t past_raw_key(std::string_view input, std::string_view key) {
  if (!input.starts_with("ME ")) return 0;
  const std::string_view echoed = input.substr(3, key.size());
  return key.starts_with(echoed) ? 3 + echoed.size() : 0;
}

// `length` is that of the first line, and becomes that of the report.
ReplyStatus read_stats(std::string_view input, Reply& reply, size_t& length) {
  constexpr size_t kLongestReport = size_t{64} << 10;
  constexpr std::string_view kEnding = "\nEND\r\n";
  const size_t end = input.substr(0, kLongestReport).find(kEnding);
  if (end == std::string_view::npos)
    return input.size() < kLongestReport ? ReplyStatus::partial_line : ReplyStatus::invalid;
  reply.body = input.substr(length, end + kEnding.size() - length);
  length += reply.body.size();
  return ReplyStatus::complete;
}

ReplyStatus parse_into(std::string_view input, std::string_view key, Reply& reply, size_t& length) {
  const size_t end = input.substr(0, kMaxLineBytes).find('\n', past_raw_key(input, key));
  if (end == std::string_view::npos)
    return input.size() < kMaxLineBytes ? ReplyStatus::partial_line : ReplyStatus::invalid;
  if (end == 0 || input[end - 1] != '\r') return ReplyStatus::invalid;

  reply.line = input.substr(0, end - 1);
  length = end + 1;
  uint64_t size = 0;
  if (reply.line.starts_with(kValue)) {
    reply.code = Code::value;
    if (!read_value_line(reply, size)) return ReplyStatus::invalid;
  } else {
    std::string_view rest = reply.line;
    const auto code = take_code(rest);
    if (!code) return ReplyStatus::invalid;
    reply.code = *code;
    if (reply.code != Code::va)
      return reply.code == Code::stats ? read_stats(input, reply, length) : ReplyStatus::complete;
    const char* at = rest.data();
    if (!take_number(at, &input[end - 1], kMostSizeDigits, size) || (*at != ' ' && at != &input[end - 1]))
      return ReplyStatus::invalid;
  }

  length += size + kCrlf.size();
  if (input.size() < length) return ReplyStatus::partial_body;
  reply.body = input.substr(end + 1, size + kCrlf.size());
  return reply.body.ends_with(kCrlf) ? ReplyStatus::complete : ReplyStatus::invalid;
}

std::string_view after_key(const Reply& value) { return value.line.substr(kValue.size() + value.key.size()); }

constexpr uint32_t bit(Code code) { return uint32_t{1} << static_cast<unsigned>(code); }

constexpr uint32_t answers_to(Verb verb) {
  using enum Code;
  switch (verb) {
    case Verb::get:
    case Verb::gets:
    case Verb::gat:
    case Verb::gats: return bit(value) | bit(end);
    case Verb::set:
    case Verb::add:
    case Verb::replace:
    case Verb::append:
    case Verb::prepend: return bit(stored) | bit(not_stored);
    case Verb::cas: return bit(stored) | bit(not_stored) | bit(exists) | bit(not_found);
    case Verb::del: return bit(deleted) | bit(not_found);
    case Verb::incr:
    case Verb::decr: return bit(number) | bit(not_found);
    case Verb::touch: return bit(touched) | bit(not_found);
    case Verb::mg: return bit(va) | bit(hd) | bit(en);
    case Verb::ms:
    case Verb::md: return bit(hd) | bit(ns) | bit(ex) | bit(nf);
    case Verb::ma: return bit(va) | bit(hd) | bit(ns) | bit(ex) | bit(nf);
    case Verb::me: return bit(me) | bit(en);
    case Verb::flush_all: return bit(ok);
    case Verb::version: return bit(version);
    case Verb::stats: return bit(stats) | bit(end);
    default: return 0;
  }
}

}  // namespace

std::optional<std::string_view> Reply::flag(char letter) const {
  const std::array<char, 2> start{' ', letter};
  const auto* const found = std::search(line.begin(), line.end(), start.begin(), start.end());
  if (found == line.end()) return std::nullopt;
  return std::string_view(found + start.size(), std::find(found + start.size(), line.end(), ' '));
}

uint64_t Reply::cas() const {
  std::string_view rest = line;
  if (code == Code::value) {
    rest = after_key(*this);
    next_token(rest);
    next_token(rest);
  } else if (code == Code::me) {
    const size_t field = line.rfind(" cas=");
    rest = field == std::string_view::npos ? "" : line.substr(field + 5);
  } else {
    rest = flag('c').value_or("");
  }
  return parse_digits(next_token(rest)).value_or(0);
}

uint32_t Reply::client_flags() const {
  std::string_view rest = code == Code::value ? after_key(*this) : flag('f').value_or("");
  return static_cast<uint32_t>(parse_digits(next_token(rest)).value_or(0));
}

[[gnu::flatten]] ParsedReply parse_reply(std::string_view input, std::string_view key) {
  ParsedReply parsed;
  parsed.status = parse_into(input, key, parsed.reply, parsed.length);
  return parsed;
}

bool can_answer(Verb verb, Code code) { return code == Code::error || (answers_to(verb) & bit(code)) != 0; }

}  // namespace ketamux::protocol
