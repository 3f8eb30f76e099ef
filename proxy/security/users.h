// User names and passwords, from files of `user:password` lines.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace ketamux::security {

struct Login {
  std::string user;
  std::string password;
};

// A line that starts with # is a comment. Throws std::invalid_argument, which gives the line's number and never its
// text.
std::vector<Login> parse_logins(std::string_view file);

// A digest of a user's name and password. Empty for a client that has not logged in.
using LoginId = std::string;
LoginId id_of(std::string_view user, std::string_view password);

// Those who may log in. A user may have several passwords, so that one can be replaced without a gap.
class Users {
 public:
  explicit Users(const std::vector<Login>& logins);

  // Its time tells nothing of who exists, or of how close the password is.
  [[nodiscard]] bool admits(const LoginId& offered) const;
  // Quicker, for a login that was admitted before.
  [[nodiscard]] bool still_has(const LoginId& login) const { return names_.contains(login); }
  // Of one that it has.
  [[nodiscard]] const std::string& name_of(const LoginId& login) const { return names_.at(login); }
  [[nodiscard]] std::set<std::string> names() const;

 private:
  std::map<LoginId, std::string> names_;
};

}  // namespace ketamux::security
