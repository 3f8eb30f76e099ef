#include "proxy/protocol/login.h"

#include <endian.h>

#include "proxy/protocol/answers.h"
#include "proxy/protocol/binary_reply.h"
#include "proxy/protocol/refused_value.h"

namespace ketamux::protocol {
namespace {

LoginMessage text_error(size_t length, std::string_view error, bool closes = false) {
  return {length, "CLIENT_ERROR " + std::string(error) + "\r\n", std::nullopt, closes};
}

std::optional<LoginMessage> parse_text_login(std::string_view input) {
  const size_t line_bytes = input.substr(0, kLongestLogin).find('\n') + 1;
  if (line_bytes == 0)
    return input.size() < kLongestLogin ? std::nullopt : std::optional(text_error(0, "unauthenticated", true));
  std::string_view line = input.substr(0, line_bytes - 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (!may_precede_value(line)) return text_error(line_bytes, "unauthenticated");
  const std::optional<size_t> size = certain_value_size(line);
  if (!size || line_bytes + *size + kCrlf.size() > kLongestLogin) return text_error(0, "unauthenticated", true);

  const size_t length = line_bytes + *size + kCrlf.size();
  if (input.size() < length) return std::nullopt;
  if (!input.substr(0, length).ends_with(kCrlf)) return text_error(length, "bad command line termination", true);
  if (next_token(line) != "set") return text_error(length, "unauthenticated");
  const Tokens words(input.substr(line_bytes, *size));
  if (words.size() < 2) return text_error(length, "bad authentication token format");
  LoginMessage message = text_error(length, "authentication failure");
  message.attempt = {words[0], words[1], "STORED\r\n"};
  return message;
}

std::string packet_of(BinaryTag tag, BinaryStatus status, std::string_view text = {}) {
  Line line;
  return std::string(write_status(tag, status, line, text).view());
}

// It reads "identity NUL user NUL password". The identity is whom to act as, which can only be the user.
std::optional<LoginMessage::Attempt> parse_plain(std::string_view token) {
  const size_t first = token.find('\0');
  const size_t second = token.find('\0', first + 1);
  if (second == std::string_view::npos) return std::nullopt;
  const std::string_view user = token.substr(first + 1, second - first - 1);
  if (first != 0 && token.substr(0, first) != user) return std::nullopt;
  return LoginMessage::Attempt{user, token.substr(second + 1)};
}

std::optional<LoginMessage> parse_binary_login(std::string_view input) {
  if (input.size() < kHeaderBytes) return std::nullopt;
  const auto header = base::word_at<Header>(input.data());
  if (header.magic != kRequestMagic) return LoginMessage{.closes = true};
  const BinaryTag tag{true, header.opcode, header.opaque};
  const size_t key_bytes = be16toh(header.key_bytes);
  const size_t body_bytes = be32toh(header.body_bytes);
  LoginMessage message{kHeaderBytes + body_bytes, packet_of(tag, BinaryStatus::refused)};
  message.closes = message.length > kLongestLogin || header.extras_bytes != 0 || key_bytes > body_bytes;
  if (message.closes) return message;
  if (input.size() < message.length) return std::nullopt;

  const std::string_view body = input.substr(kHeaderBytes, body_bytes);
  switch (operation_of(tag).action) {
    case Action::version: message.answer = packet_of(tag, BinaryStatus::success, kWireVersion); break;
    case Action::list_mechanisms: message.answer = packet_of(tag, BinaryStatus::success, "PLAIN"); break;
    case Action::authenticate:
      if (body.substr(0, key_bytes) == "PLAIN") message.attempt = parse_plain(body.substr(key_bytes));
      if (message.attempt) message.attempt->success = packet_of(tag, BinaryStatus::success, "Authenticated");
      break;
    default: message.closes = true;
  }
  return message;
}

}  // namespace

std::optional<LoginMessage> parse_login(std::string_view input, bool is_binary) {
  return is_binary ? parse_binary_login(input) : parse_text_login(input);
}

}  // namespace ketamux::protocol
