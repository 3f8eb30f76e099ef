#include "proxy/net/endpoint.h"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>

namespace ketamux::net {

Endpoint::Endpoint(const sockaddr* address, socklen_t size) : size_(size) { std::memcpy(&storage_, address, size); }

std::optional<Endpoint> Endpoint::literal(const std::string& host, uint16_t port) {
  if (host.starts_with('/')) {
    sockaddr_un local{AF_UNIX, {}};
    host.copy(local.sun_path, sizeof local.sun_path - 1);
    return Endpoint(reinterpret_cast<const sockaddr*>(&local), sizeof local);
  }
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  return Endpoint(found->ai_addr, found->ai_addrlen);
}

std::optional<Endpoint> Endpoint::parse(const std::string& text) {
  if (text.starts_with('/')) return literal(text, 0);
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string host = text.starts_with('[') ? text.substr(1, colon - 2) : text.substr(0, colon);
  return literal(host, static_cast<uint16_t>(std::strtoul(text.c_str() + colon + 1, nullptr, 10)));
}

std::string Endpoint::text() const {
  if (family() == AF_UNIX) {
    const std::string path = reinterpret_cast<const sockaddr_un*>(&storage_)->sun_path;
    return path.empty() ? "a Unix socket" : path;
  }
  const auto [host, port] = host_and_port();
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::pair<std::string, uint16_t> Endpoint::host_and_port() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address(), size_, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<uint16_t>(std::strtoul(port.data(), nullptr, 10))};
}

bool Endpoint::operator==(const Endpoint& other) const {
  return size_ == other.size_ && std::memcmp(&storage_, &other.storage_, size_) == 0;
}

}  // namespace ketamux::net
