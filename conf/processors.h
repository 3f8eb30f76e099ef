// How many processors the process may use: those that it may run on, or fewer if its control group has a quota.
#pragma once

#include <sched.h>

#include <cmath>
#include <filesystem>
#include <fstream>

namespace ketamux::conf {

// In processors. 0 for none, which is written as "max" or -1.
inline double quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

// A group's parents limit it too. In a container, only the last of those may be visible.
inline size_t usable_processors() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  double usable = CPU_COUNT(&allowed);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string number, controllers, name;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name);) {
    const std::filesystem::path root = std::filesystem::path("/sys/fs/cgroup") / controllers;
    for (auto group = std::filesystem::path(name).relative_path();; group = group.parent_path()) {
      if (const double quota = quota_of(root / group); quota != 0) usable = std::min(usable, quota);
      if (group.empty()) break;
    }
  }
  return static_cast<size_t>(std::ceil(usable));
}

}  // namespace ketamux::conf
