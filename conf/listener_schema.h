// The keys `listen`: that of the top level, and those of the pools.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

class ListenerReader {
 public:
  // It adds to the config's admissions.
  explicit ListenerReader(Config& config) : config_(config) {}

  std::vector<Address> read(const Setting& setting);
  // For a top level that has no `listen`, before any other is read.
  std::vector<Address> take_default() { return taken_ = {{"127.0.0.1", kMemcachedPort}}; }
  [[nodiscard]] const std::vector<Address>& all() const { return taken_; }
  // Once all keys are read. It gets the keys `tls` and `users_file`, if they are there.
  void check(const std::optional<Setting>& tls, const std::optional<Setting>& users) const;

 private:
  Address read_one(const Setting& item);

  Config& config_;
  std::vector<Address> taken_;
  std::optional<Setting> first_tls_;
  std::optional<Setting> first_auth_;
};

}  // namespace ketamux::conf
