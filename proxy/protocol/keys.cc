#include "proxy/protocol/keys.h"

namespace ketamux::protocol {
namespace {

constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool counts(char c) { return c == '=' || kDigits.find(c) != std::string_view::npos; }

}  // namespace

bool decode_key(std::string_view encoded, Line& key) {
  const auto length = std::ranges::count_if(encoded, counts);
  if (length == 0 || length % 4 != 0) return false;
  key.clear();
  size_t group = 0;
  int digits = 0;
  int padding = 0;
  for (const char c : encoded) {
    if (!counts(c)) continue;
    group = (group << 6) | (c == '=' ? 0 : kDigits.find(c));
    padding += c == '=' ? 1 : 0;
    if (++digits % 4 != 0) continue;
    for (int i = 0; i < 3 - padding; ++i) key << static_cast<char>(group >> (16 - 8 * i));
    if (padding != 0) break;
  }
  return padding <= 2;
}

void encode_key(std::string_view key, Line& line) {
  for (size_t at = 0; at < key.size(); at += 3) {
    const std::string_view bytes = key.substr(at, 3);
    size_t group = 0;
    for (size_t i = 0; i < bytes.size(); ++i) group |= size_t{static_cast<uint8_t>(bytes[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) line << (i <= bytes.size() ? kDigits[(group >> (18 - 6 * i)) & 63] : '=');
  }
}

Line& start_meta(std::string_view verb, std::string_view key, Line& line) {
  line.clear() << verb << ' ';
  if (is_text_key(key)) return line << key;
  encode_key(key, line);
  return line << " b";
}

Line& start_store(std::string_view key, size_t size, Line& line) {
  line.clear() << "ms ";
  if (is_text_key(key)) return line << key << ' ' << size;
  encode_key(key, line);
  return line << ' ' << size << " b";
}

}  // namespace ketamux::protocol
