// User names and passwords, from files of `user:password` lines.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ketamux::security {

struct Login {
  std::string user;
  std::string password;
};

// Throws std::invalid_argument, which gives the line's number and never its text.
std::vector<Login> parse_logins(std::string_view file);

// Those who may log in. A user may have several passwords, so that one can be replaced without a gap.
class Users {
 public:
  explicit Users(const std::vector<Login>& logins);

  // Its time tells nothing of who exists, or of how close the password is.
  [[nodiscard]] bool admits(std::string_view user, std::string_view password) const;

 private:
  std::vector<std::array<uint8_t, 32>> digests_;
};

}  // namespace ketamux::security
