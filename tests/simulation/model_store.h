// A model of a fleet's store. What can go wrong lies on the way to it, but for a restore from a backup.
#pragma once

#include <list>
#include <map>

#include "proxy/fleet/store.h"
#include "tests/simulation/network.h"

namespace ketamux::simulation {

class ModelStore {
 public:
  // One process's way to the store. While that is cut, calls are lost or held up, and watches are silent.
  class Link;

  explicit ModelStore(World& world) : world_(world) {}

  void go_down(Duration span);
  // To any earlier view, or to none.
  void restore();
  std::unique_ptr<fleet::Store> link(Thread& thread, base::MemoryPool& memory, const Path& path, Duration lease);

 private:
  fleet::Store::Outcome write(const fleet::Store::Entry& entry);

  World& world_;
  Time down_until_;
  std::vector<fleet::Store::Entry> views_{1};  // the last is the present one
  std::map<uint64_t, std::pair<std::string, Time>> reports_;
  std::list<Task> watchers_;
};

}  // namespace ketamux::simulation
