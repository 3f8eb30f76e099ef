#include "conf/raw_text.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <sstream>

#include "conf/document.h"

namespace ketamux::conf {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// By section 5.2 of YAML 1.2: a file starts with a byte order mark or an ASCII character. Null for UTF-8.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.size() < 4) return nullptr;
  if (bytes[0] == 0 && bytes[1] == 0) return "UTF-32BE";
  if (bytes[2] == 0 && bytes[3] == 0) return "UTF-32LE";
  if (bytes[0] == 0 || bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  if (bytes[1] == 0 || bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  return nullptr;
}

std::string convert(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread != 0) throw Mistake({}, fmt::format("the file cannot be read as {}; save it as UTF-8", encoding));
  text.resize(text.size() - room);
  return text;
}

size_t skip_anchor_and_tag(std::string_view yaml, size_t at) {
  while (at < yaml.size() && (yaml[at] == '&' || yaml[at] == '!')) {
    at = yaml.find_first_not_of(kBlanks, yaml.find_first_of(kBlanks, at));
  }
  return at;
}

// The offset of the closing mark, or the text's size.
size_t end_of_quotation(std::string_view yaml, size_t opening) {
  const char mark = yaml[opening];
  const std::string_view escape = mark == '"' ? "\\" : "''";
  for (size_t at = opening + 1; at < yaml.size(); ++at) {
    if (yaml.substr(at).starts_with(escape)) {
      ++at;
    } else if (yaml[at] == mark) {
      return at;
    }
  }
  return yaml.size();
}

// The part of its line that stands before `at`.
std::string_view line_before(std::string_view yaml, size_t at) {
  const std::string_view above = yaml.substr(0, at);
  return above.substr(above.rfind('\n') + 1);
}

// A value goes on only in lines that are indented more than its key, or than the dash of its list item.
size_t least_indentation(std::string_view before_value) {
  const size_t key = before_value.find_first_not_of(" \t-");
  if (key != std::string_view::npos) return key + 1;
  const size_t dash = before_value.rfind('-');
  return dash != std::string_view::npos ? dash + 1 : std::min<size_t>(before_value.size(), 1);
}

int line_number(std::string_view yaml, size_t at) {
  return static_cast<int>(std::ranges::count(yaml.substr(0, at), '\n')) + 1;
}

}  // namespace

void drop_byte_order_mark(std::string& text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
}

std::string to_utf8(std::string bytes) {
  if (const char* const encoding = wide_encoding_of(bytes)) bytes = convert(std::move(bytes), encoding);
  drop_byte_order_mark(bytes);
  return bytes;
}

void refuse_odd_spaces(const std::string& yaml) {
  if (yaml.find('\n') == std::string::npos && std::ranges::count(yaml, '\r') > 1) {
    throw Mistake({}, "the lines end in a carriage return alone; save the file with LF or CRLF");
  }
  const size_t start = yaml.find_first_of("{#-abcdefghijklmnopqrstuvwxyz");
  if (start != std::string::npos && yaml[start] == '{') return;  // JSON, where indentation means nothing
  std::istringstream lines(yaml);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const size_t tab = line.find('\t');
    const size_t text = line.find_first_not_of(" \t\r");
    if (text != std::string::npos && tab < text && line[text] != '#') {
      throw Mistake({number, static_cast<int>(tab) + 1}, "a tab is used for indentation; YAML needs spaces");
    }
    if (const size_t odd = line.find("\u00a0"); odd < line.find_first_of("#\"'")) {
      throw Mistake({number, static_cast<int>(odd) + 1}, "a non-breaking space; YAML needs a plain one");
    }
  }
}

void refuse_open_quotation(std::string_view yaml, size_t start) {
  const size_t opening = skip_anchor_and_tag(yaml, start);
  if (opening >= yaml.size() || (yaml[opening] != '"' && yaml[opening] != '\'')) return;
  const auto mistake = [&](std::string_view how) {
    return Mistake({line_number(yaml, opening), static_cast<int>(line_before(yaml, opening).size()) + 1},
                   fmt::format("this quotation is not closed{}: add the missing {}", how, yaml[opening]));
  };
  const size_t closing = end_of_quotation(yaml, opening);
  if (closing == yaml.size()) throw mistake("");

  const std::string_view through_closing = yaml.substr(0, closing + 1);
  size_t line_end = through_closing.find('\n', opening);
  if (line_end == std::string_view::npos) return;
  const size_t least = least_indentation(line_before(yaml, opening));
  while (line_end != std::string_view::npos) {
    const size_t text = yaml.find_first_not_of(kBlanks, line_end);
    if (line_before(yaml, text).size() < least) throw mistake(fmt::format(" before line {}", line_number(yaml, text)));
    line_end = through_closing.find('\n', text);
  }
}

}  // namespace ketamux::conf
