#include "proxy/protocol/usual_commands.h"

#include <utility>

namespace ketamux::protocol {
namespace {

// Each take_ steps over what it names, or gives false.
class Reader {
 public:
  Reader(std::string_view input, size_t verb_bytes)
      : start_(input.data()), at_(start_ + verb_bytes), end_(start_ + input.size()) {}

  [[nodiscard]] std::string_view taken() const { return {start_, at_}; }

  bool take(char letter) {
    if (at_ == end_ || *at_ != letter) return false;
    ++at_;
    return true;
  }
  bool take_letter(char& letter) {
    if (at_ == end_) return false;
    letter = *at_++;
    return true;
  }
  bool take_word(std::string_view& word, size_t longest) {
    const char* const first = std::exchange(at_, base::end_of_word(at_, end_));
    word = {first, at_};
    return !word.empty() && word.size() <= longest;
  }
  // One that no parser could wrap or spell otherwise.
  bool take_number(uint64_t& number) {
    const char* const first = at_;
    number = 0;
    for (unsigned digit; at_ != end_ && (digit = static_cast<unsigned char>(*at_) - unsigned{'0'}) < 10; ++at_)
      number = 10 * number + digit;
    return at_ - first == 1 || (at_ != first && *first != '0' && at_ - first <= 10 && number < INT32_MAX - 2);
  }
  bool take_line_end() { return take('\r') && take('\n'); }
  bool take_body(size_t size, std::string_view& body) {
    if (static_cast<size_t>(end_ - at_) < size + kCrlf.size()) return false;
    body = {at_, size + kCrlf.size()};
    at_ += size;
    return take_line_end();
  }

 private:
  const char* start_;
  const char* at_;
  const char* end_;
};

size_t parse_set(Reader reader, size_t most_value_bytes, Command& command) {
  std::string_view key;
  std::string_view body;
  uint64_t number = 0;  // the last is the size
  if (!reader.take_word(key, kMaxKeyBytes)) return 0;
  for (int i = 0; i < 3; ++i) {
    if (!reader.take(' ') || !reader.take_number(number)) return 0;
  }
  const std::string_view line = reader.taken();
  if (!reader.take_line_end() || number > most_value_bytes || !reader.take_body(number, body)) return 0;
  command = {.verb = Verb::set, .effect = Effect::overwrites, .key = key, .line = line, .body = body};
  return reader.taken().size();
}

size_t parse_meta_set(Reader reader, size_t most_value_bytes, Command& command) {
  std::string_view key;
  std::string_view body;
  uint64_t size = 0;
  if (!reader.take_word(key, kMaxKeyBytes) || !reader.take(' ') || !reader.take_number(size)) return 0;
  uint64_t time = 0;
  uint64_t flags = 0;
  for (bool has_time = false, has_flags = false; reader.take(' ');) {
    const bool is_time = reader.take('T');
    if (!is_time && !reader.take('F')) return 0;
    if (std::exchange(is_time ? has_time : has_flags, true) || !reader.take_number(is_time ? time : flags)) return 0;
  }
  const std::string_view line = reader.taken();
  if (!reader.take_line_end() || size > most_value_bytes || !reader.take_body(size, body)) return 0;
  command = {.verb = Verb::ms,
             .effect = Effect::overwrites,
             .time = static_cast<int32_t>(time),
             .key = key,
             .line = line,
             .body = body};
  return reader.taken().size();
}

size_t parse_meta_get(Reader reader, Command& command, Workspace& workspace) {
  std::string_view key;
  if (!reader.take_word(key, kMaxKeyBytes)) return 0;
  Line& line = workspace.line.clear() << reader.taken();
  Line& echo = workspace.echo.clear();
  const auto bit = [](char letter) { return uint64_t{1} << (letter & 63); };
  uint64_t seen = 0;
  for (char letter = 0; reader.take(' '); seen |= bit(letter)) {
    if (!reader.take_letter(letter) || (seen & bit(letter)) != 0) return 0;
    const std::array<char, 2> bytes{' ', letter};
    const std::string_view flag(bytes.data(), bytes.size());
    std::string_view opaque;
    switch (letter) {
      case 'v': line << flag; break;
      case 'c':
      case 'f':
      case 's':
      case 't':
      case 'k':
        line << flag;
        echo << flag;
        if (letter == 'k') echo << key;
        break;
      case 'O':
        if (!reader.take_word(opaque, kMaxOpaqueToken - 1)) return 0;
        echo << flag << opaque;
        break;
      case 'q': break;
      default: return 0;
    }
  }
  if (!reader.take_line_end() || (seen & bit('v')) == 0) return 0;
  command = {.verb = Verb::mg,
             .reading = (seen & bit('c')) != 0 ? Reading::token : Reading::value,
             .quiet = (seen & bit('q')) != 0 ? Quiet::meta : Quiet::no,
             .key = key,
             .line = line.view(),
             .echo = echo.view()};
  return reader.taken().size();
}

}  // namespace

[[gnu::flatten]] size_t parse_usual(std::string_view input, size_t most_value_bytes, Command& command,
                                    Workspace& workspace) {
  if (input.starts_with("mg ")) return parse_meta_get({input, 3}, command, workspace);
  if (input.starts_with("set ")) return parse_set({input, 4}, most_value_bytes, command);
  return input.starts_with("ms ") ? parse_meta_set({input, 3}, most_value_bytes, command) : 0;
}

}  // namespace ketamux::protocol
