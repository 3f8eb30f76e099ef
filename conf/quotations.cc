#include "conf/quotations.h"

#include <fmt/core.h>

#include <algorithm>

#include "conf/document.h"

namespace ketamux::conf {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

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
