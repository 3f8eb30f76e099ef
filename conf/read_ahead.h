// The text as yaml-cpp reads it, with a limit on how far it may read before it reports a value.
//
// Anything that could turn out to be a key, such as a list in brackets, is scanned to its end first, at some hundred
// bytes of memory for each token.
#pragma once

#include <cctype>
#include <cstdint>
#include <streambuf>
#include <string>

namespace ketamux::conf {

class ReadAhead final : public std::streambuf {
 public:
  static constexpr size_t kMostMarks = 50'000;

  explicit ReadAhead(std::string text) : text_(std::move(text)) {}

  void note_value() { marks_ = 0; }
  // The parser has been told that the text ends early.
  [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }

 private:
  enum class Line : uint8_t { blank, comment, other };

  // No token comes without a mark or a line of its own. What looks like a comment may be the end of a quotation.
  void count(char each) {
    const bool is_quote = each == '"' || each == '\'';
    if (line_ == Line::blank && each == '#') line_ = Line::comment;
    if (line_ == Line::comment ? is_quote : line_ == Line::blank && std::isspace(static_cast<uint8_t>(each)) == 0) {
      line_ = Line::other;
      ++marks_;
    }
    if (line_ == Line::other && (is_quote || std::string_view("[]{},:?&*!").find(each) != std::string_view::npos))
      ++marks_;
    if (each == '\n' || each == '\r') line_ = Line::blank;
  }

  int_type underflow() override {
    constexpr size_t kPieceBytes = 1024;
    is_cut_short_ = is_cut_short_ || (marks_ > kMostMarks && !unread_.empty());
    if (is_cut_short_ || unread_.empty()) return traits_type::eof();
    const std::string_view piece = unread_.substr(0, kPieceBytes);
    unread_.remove_prefix(piece.size());
    for (const char each : piece) count(each);
    char* const first = const_cast<char*>(piece.data());
    setg(first, first, first + piece.size());
    return traits_type::to_int_type(*first);
  }

  const std::string text_;
  std::string_view unread_ = text_;
  Line line_ = Line::blank;
  size_t marks_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace ketamux::conf
