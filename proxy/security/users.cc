#include "proxy/security/users.h"

#include <fmt/core.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <stdexcept>

namespace ketamux::security {
namespace {

constexpr size_t kMostLogins = 1024;
constexpr size_t kLongestLine = 500;

const char* flaw_in(std::string_view line) {
  const size_t colon = line.find(':');
  if (line.size() > kLongestLine) return "is longer than 500 bytes";
  if (std::ranges::any_of(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
    return "holds a control character; save the file as UTF-8";
  if (colon == std::string_view::npos || colon == 0 || colon + 1 == line.size()) return "is not user:password";
  if (line.front() == '"' || line.front() == '\'') return "begins with a quote; write user:password with none";
  // In the text protocol a space ends the name, and for memcached the password too.
  return line.find(' ') != std::string_view::npos ? "holds a space, which no name or password can have" : nullptr;
}

}  // namespace

std::vector<Login> parse_logins(std::string_view file) {
  if (file.starts_with("\xef\xbb\xbf")) file.remove_prefix(3);
  std::vector<Login> logins;
  for (size_t number = 1; !file.empty(); ++number) {
    std::string_view line = file.substr(0, file.find('\n'));
    file.remove_prefix(std::min(line.size() + 1, file.size()));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    const size_t indent = line.find_first_not_of(" \t");
    if (indent == std::string_view::npos || line[indent] == '#') continue;
    if (const char* const flaw = flaw_in(line)) throw std::invalid_argument(fmt::format("line {} {}", number, flaw));
    if (logins.size() == kMostLogins) throw std::invalid_argument(fmt::format("it has over {} lines", kMostLogins));
    logins.push_back({std::string(line.substr(0, line.find(':'))), std::string(line.substr(line.find(':') + 1))});
  }
  if (logins.empty()) throw std::invalid_argument("it holds no line user:password");
  return logins;
}

LoginId id_of(std::string_view user, std::string_view password) {
  const std::string text = fmt::format("{} {}{}", user.size(), user, password);
  sha256_ctx context{};
  sha256_init(&context);
  sha256_update(&context, text.size(), reinterpret_cast<const uint8_t*>(text.data()));
  LoginId digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&context, digest.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

Users::Users(const std::vector<Login>& logins) {
  for (const Login& login : logins) names_[id_of(login.user, login.password)] = login.user;
}

bool Users::admits(const LoginId& offered) const {
  int matches = 0;
  for (const auto& [login, name] : names_) matches |= memeql_sec(login.data(), offered.data(), login.size());
  return matches != 0;
}

std::set<std::string> Users::names() const {
  std::set<std::string> all;
  for (const auto& entry : names_) all.insert(entry.second);
  return all;
}

}  // namespace ketamux::security
