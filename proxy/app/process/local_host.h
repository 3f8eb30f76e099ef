// The real Host. Each process holds an abstract Unix socket that is named by its seed, which the kernel frees when the
// process ends in any way. Only processes in one network namespace of one boot share those names.
#pragma once

#include <fmt/core.h>
#include <sys/socket.h>

#include <filesystem>
#include <fstream>

#include "proxy/app/process/takeover_line.h"
#include "proxy/control/notices/host.h"
#include "ring/xxh3.h"

namespace ketamux::process {

class LocalHost final : public control::Host {
 public:
  explicit LocalHost(uint64_t seed) : name_(take_name(seed)) {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    std::error_code error;
    const std::string network = std::filesystem::read_symlink("/proc/self/ns/net", error);
    if (name_ && !boot.empty() && !error) id_ = ring::xxh3(boot + network);
  }

  [[nodiscard]] uint64_t id() const override { return id_; }
  [[nodiscard]] bool has_ended(uint64_t process) const override { return static_cast<bool>(take_name(process)); }

 private:
  static net::Descriptor take_name(uint64_t seed) {
    net::Descriptor socket = make_local_socket();
    const net::Endpoint point = local_point(fmt::format("ketamux process {:x}", seed));
    return socket && bind(socket.get(), point.address(), point.size()) == 0 ? std::move(socket) : net::Descriptor();
  }

  net::Descriptor name_;
  uint64_t id_ = 0;
};

}  // namespace ketamux::process
