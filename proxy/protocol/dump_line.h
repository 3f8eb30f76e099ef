// One item in the reply to `lru_crawler metadump`:
//
//   key=user%3A7 exp=-1 la=1700000000 cas=12 fetch=no cls=1 size=70
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

class DumpLine {
 public:
  static constexpr std::string_view kStart = "key=";

  // It borrows the text, which has no line ending.
  explicit DumpLine(std::string_view text) : text_(text) {
    const std::string_view encoded = text.substr(0, text.find(' ')).substr(kStart.size());
    size_t at = 0;
    for (; at < encoded.size() && key_size_ < key_.size(); ++at) {
      auto byte = static_cast<uint8_t>(encoded[at]);
      if (byte == '%' && at + 2 < encoded.size()) {
        std::from_chars(&encoded[at + 1], &encoded[at + 2] + 1, byte, 16);
        at += 2;
      }
      key_[key_size_++] = static_cast<char>(byte);
    }
    if (at < encoded.size()) key_size_ = 0;
  }

  // Empty if it is no valid key.
  [[nodiscard]] std::string_view key() const { return {key_.data(), key_size_}; }
  [[nodiscard]] std::string_view text() const { return text_; }
  // `name` is as " cas=". Empty if the line lacks it.
  [[nodiscard]] std::string_view field(std::string_view name) const {
    const size_t at = text_.find(name);
    std::string_view rest = at == std::string_view::npos ? "" : text_.substr(at + name.size());
    return next_token(rest);
  }
  // What the item takes of the server's memory.
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(parse_digits(field(" size=")).value_or(0)); }
  // As a date. Nothing if it never ends.
  [[nodiscard]] std::optional<uint64_t> expiry() const { return parse_digits(field(" exp=")); }

 private:
  std::string_view text_;
  std::array<char, kMaxKeyBytes> key_;
  size_t key_size_ = 0;
};

}  // namespace ketamux::protocol
