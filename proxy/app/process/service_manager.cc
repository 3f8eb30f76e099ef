#include "proxy/app/process/service_manager.h"

#include <systemd/sd-daemon.h>

#include "proxy/base/log.h"
#include "ring/xxh3.h"

namespace ketamux::process {
namespace {

constexpr std::string_view kStoredPrefix = "ketamux-";

// A name there may hold no colon.
std::string name_in_store(const std::string& address) {
  return fmt::format("{}{:016x}", kStoredPrefix, ring::xxh3(address));
}

void remove_from_store(const std::string& name) { sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s", name.c_str()); }

}  // namespace

Sockets ServiceManager::take_passed_sockets(const conf::Config& config) {
  std::vector<conf::Address> addresses = config.listeners();
  addresses.push_back(config.admin);
  Sockets sockets;
  char** names = nullptr;
  const int count = sd_listen_fds_with_names(0, &names);
  for (int i = 0; i < count; ++i) {
    const std::string name = names[i];
    std::free(names[i]);
    const bool is_stored =
        name.starts_with(kStoredPrefix) && name.size() == name_in_store("").size() && !name.ends_with(".socket");
    const auto socket = std::make_shared<net::ListeningSocket>(net::Descriptor(SD_LISTEN_FDS_START + i));
    const auto fitting = std::ranges::find_if(
        addresses, [&](const conf::Address& address) { return socket->listens_at(address.host, address.port); });
    if (fitting != addresses.end()) {
      socket->tune();
      sockets[fitting->text()] = socket;
      is_stored ? stored_.insert(name) : activated_.insert(fitting->text());
    } else if (is_stored) {
      remove_from_store(name);
    } else {
      throw std::runtime_error(
          fmt::format("systemd has passed a socket for {}, which is not in 'listen' or 'admin'; write each address "
                      "alike in both files",
                      socket->address()));
    }
  }
  std::free(names);
  // The address of a socket that was removed may be needed, as when its host has changed and its port has not.
  if (count > 0) sd_notify_barrier(0, std::chrono::microseconds(std::chrono::seconds(1)).count());
  return sockets;
}

void ServiceManager::store(const Sockets& sockets) {
  std::set<std::string> names;
  for (const auto& [address, socket] : sockets) {
    const std::string name = name_in_store(address);
    if (activated_.contains(address)) continue;
    names.insert(name);
    const int fd = socket->fd();
    if (!stored_.contains(name) && sd_pid_notify_with_fds(0, 0, ("FDSTORE=1\nFDNAME=" + name).c_str(), &fd, 1) > 0)
      socket->own_file("");
  }
  for (const std::string& name : std::exchange(stored_, names)) {
    if (!names.contains(name)) remove_from_store(name);
  }
}

void ServiceManager::report_ready() { sd_notify(0, "READY=1"); }
void ServiceManager::report_stopping() { sd_notify(0, "STOPPING=1"); }

}  // namespace ketamux::process
