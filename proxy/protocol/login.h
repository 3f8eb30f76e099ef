// What a client may say before it has logged in, in memcached's two ways: a `set` of "user password" in text, and SASL
// PLAIN in binary.
#pragma once

#include <optional>
#include <string>

namespace ketamux::protocol {

// No message is longer.
constexpr size_t kLongestLogin = 2048;

struct LoginMessage {
  // The views point into the input.
  struct Attempt {
    std::string_view user;
    std::string_view password;
    std::string success;  // the answer if they are right
  };

  size_t length = 0;
  std::string answer;
  std::optional<Attempt> attempt;
  bool closes = false;
};

// Gives nothing if the first message is not whole yet.
std::optional<LoginMessage> parse_login(std::string_view input, bool is_binary);

}  // namespace ketamux::protocol
