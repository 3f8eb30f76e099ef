#include "conf/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#include <cstdint>

#include "conf/document.h"

namespace ketamux::conf {
namespace {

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

}  // namespace

std::string to_utf8(std::string bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (const char* const encoding = wide_encoding_of(bytes)) bytes = convert(std::move(bytes), encoding);
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return bytes;
}

}  // namespace ketamux::conf
