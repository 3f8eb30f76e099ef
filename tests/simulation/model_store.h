// A model of etcd: one history of changes, leases, and watches. What can go wrong lies on the way to it.
#pragma once

#include <list>

#include "proxy/fleet/store.h"
#include "tests/simulation/network.h"

namespace ketamux::simulation {

class ModelStore {
 public:
  // One process's way to the store. While that is cut, calls are lost or held up, and watches are silent.
  class Link;

  explicit ModelStore(World& world) : world_(world) {}

  // For all. As etcd does, it then gives each lease its whole time again.
  void go_down(Duration span);
  std::unique_ptr<fleet::Store> link(Thread& thread, base::MemoryPool& memory, const Path& path, Duration patience);

 private:
  struct Lease {
    Duration length;
    Time end;
  };
  struct Change {
    fleet::Revision revision;
    std::string key;
    fleet::Entry entry;
  };

  fleet::LeaseId grant(Duration length);
  bool renew(fleet::LeaseId lease);
  bool revoke(fleet::LeaseId lease);
  void expire(fleet::LeaseId lease);
  fleet::Store::Committed commit(const fleet::Transaction& transaction);
  [[nodiscard]] fleet::Store::Listing list(const std::string& prefix) const;
  void apply(const std::string& key, const fleet::Transaction::Change& change);

  World& world_;
  Time down_until_;
  fleet::Revision revision_ = 1;
  fleet::Entries entries_;
  std::map<std::string, fleet::LeaseId> leases_of_keys_;
  std::map<fleet::LeaseId, Lease> leases_;
  fleet::LeaseId last_lease_ = 0;
  std::vector<Change> history_;
  std::list<Task> watchers_;
};

}  // namespace ketamux::simulation
