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

std::array<uint8_t, 32> digest_of(std::string_view user, std::string_view password) {
  const std::string text = fmt::format("{} {}{}", user.size(), user, password);
  sha256_ctx context{};
  sha256_init(&context);
  sha256_update(&context, text.size(), reinterpret_cast<const uint8_t*>(text.data()));
  std::array<uint8_t, 32> digest{};
  sha256_digest(&context, digest.size(), digest.data());
  return digest;
}

const char* flaw_in(std::string_view line) {
  const size_t colon = line.find(':');
  if (line.size() > kLongestLine) return "is longer than 500 bytes";
  if (std::ranges::any_of(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
    return "holds a control character; save the file as UTF-8";
  if (colon == std::string_view::npos || colon == 0 || colon + 1 == line.size()) return "is not user:password";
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
    if (line.empty()) continue;
    if (const char* const flaw = flaw_in(line)) throw std::invalid_argument(fmt::format("line {} {}", number, flaw));
    if (logins.size() == kMostLogins) throw std::invalid_argument(fmt::format("it has over {} lines", kMostLogins));
    logins.push_back({std::string(line.substr(0, line.find(':'))), std::string(line.substr(line.find(':') + 1))});
  }
  if (logins.empty()) throw std::invalid_argument("it holds no line user:password");
  return logins;
}

Users::Users(const std::vector<Login>& logins) {
  for (const Login& login : logins) digests_.push_back(digest_of(login.user, login.password));
}

bool Users::admits(std::string_view user, std::string_view password) const {
  const auto offered = digest_of(user, password);
  int matches = 0;
  for (const auto& digest : digests_) matches |= memeql_sec(digest.data(), offered.data(), offered.size());
  return matches != 0;
}

}  // namespace ketamux::security
