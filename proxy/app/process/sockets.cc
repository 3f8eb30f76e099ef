#include "proxy/app/process/sockets.h"

#include <fmt/core.h>
#include <sys/stat.h>

namespace ketamux::process {

Sockets sockets_for(const conf::Config& config, const Sockets& open) {
  Sockets sockets;
  const auto provide = [&](const conf::Address& address, std::string_view setting) {
    try {
      const auto found = open.find(address.text());
      sockets[address.text()] =
          found != open.end() ? found->second : std::make_shared<net::ListeningSocket>(address.host, address.port);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("cannot listen on {} ({}): {}", address.text(), setting, error.what()));
    }
  };
  for (const conf::Address& address : config.listeners()) provide(address, "listen");
  provide(config.admin, "admin");
  for (const auto& [address, socket] : sockets) {
    const auto own = config.socket_modes.find(address);
    const std::optional<unsigned> mode = own != config.socket_modes.end() ? own->second : config.socket_mode;
    if (mode && address.starts_with('/')) chmod(address.c_str(), *mode);
  }
  return sockets;
}

}  // namespace ketamux::process
