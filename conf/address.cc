#include "conf/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/un.h>

#include <algorithm>
#include <stdexcept>

#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxHostBytes = 253;

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  // The message may reach the log and the admin port.
  if (text.find('@') != std::string_view::npos)
    throw std::invalid_argument("an address holds no user or password; those go in a file, such as backend_auth_file");
  throw std::invalid_argument(fmt::format("{} is not an address: {}", quote(text), why));
}

bool is_number(int family, const std::string& host) {
  in6_addr number{};
  return inet_pton(family, host.c_str(), &number) == 1;
}

void check_host_name(std::string_view text, const std::string& host) {
  if (host.empty()) refuse(text, "the host is missing (to listen on every interface, write 0.0.0.0)");
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; };
  if (host.size() > kMaxHostBytes || !std::ranges::all_of(host, allowed)) {
    refuse(text, "write host:port, [v6]:port or /path");
  }
  if (host.find_first_not_of("0123456789") == std::string::npos) {
    refuse(text, fmt::format("a port needs a host, as in 127.0.0.1:{}", host));
  }
  if (host.find_first_not_of("0123456789.") == std::string::npos && !is_number(AF_INET, host)) {
    refuse(text, "an IPv4 address is four numbers from 0 to 255");
  }
}

uint16_t parse_port(std::string_view text, std::string_view port) {
  try {
    return static_cast<uint16_t>(parse_count(port, 1, UINT16_MAX));
  } catch (const std::invalid_argument&) {
    refuse(text, "the port must be a number from 1 to 65535");
  }
}

}  // namespace

bool Address::is_numeric() const { return is_number(AF_INET, host) || is_number(AF_INET6, host); }

bool Address::is_local() const {
  return is_path() || lower_case(host) == "localhost" || host == "::1" || (host.starts_with("127.") && is_numeric());
}

std::string Address::text() const {
  if (port == 0) return host;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::string Address::canonical() const { return is_path() ? text() : lower_case(text()); }

Address parse_address(std::string_view text, uint16_t default_port) {
  if (has_control_bytes(text)) refuse(text, "it holds a control character");
  if (text.starts_with('/')) {
    if (text.size() >= sizeof(sockaddr_un::sun_path)) refuse(text, "a socket's path holds at most 107 bytes");
    return {std::string(text)};
  }

  std::string host;
  std::string_view rest;
  if (text.starts_with('[')) {
    const size_t close = text.find(']');
    host = text.substr(1, close - 1);
    if (close == std::string_view::npos || !is_number(AF_INET6, host)) refuse(text, "write IPv6 as [::1]:11211");
    rest = text.substr(close + 1);
  } else {
    if (text.find("://") != std::string_view::npos) refuse(text, "write host:port, with no scheme");
    if (std::ranges::count(text, ':') > 1) {
      refuse(text, "IPv6 goes in brackets, as in [::1]:11211, and a weight in {address: ..., weight: ...}");
    }
    host = text.substr(0, text.find(':'));
    check_host_name(text, host);
    rest = text.substr(host.size());
  }
  if (rest.empty()) return {host, default_port};
  if (!rest.starts_with(':')) refuse(text, "write IPv6 as [::1]:11211");
  return {host, parse_port(text, rest.substr(1))};
}

bool reaches(const Address& target, const Address& listener) {
  if (target.is_path() || listener.is_path()) return target == listener;
  if (target.port != listener.port) return false;
  const auto plain = [](const std::string& host) {
    return lower_case(host) == "localhost" ? std::string("127.0.0.1") : lower_case(host);
  };
  const std::string to = plain(target.host);
  const std::string on = plain(listener.host);
  return to == on || (on == "0.0.0.0" && to.starts_with("127.") && is_number(AF_INET, to)) ||
         (on == "::" && to == "::1");
}

}  // namespace ketamux::conf
