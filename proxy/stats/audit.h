// Who did what cannot be undone: each flush_all, each reload, and each change on the admin port.
#pragma once

#include <ctime>

#include "proxy/base/log.h"
#include "proxy/stats/latest.h"

namespace ketamux::stats {

class Audit {
 public:
  struct Entry {
    std::time_t time;
    std::string who;
    std::string what;
  };

  // From any thread.
  void add(std::string who, std::string what) {
    log::info("{} asked for {}", who, what);
    entries_.add({std::time(nullptr), std::move(who), std::move(what)});
  }
  [[nodiscard]] std::vector<Entry> newest_first() const { return entries_.newest_first(); }

 private:
  Latest<Entry, 50> entries_;
};

}  // namespace ketamux::stats
