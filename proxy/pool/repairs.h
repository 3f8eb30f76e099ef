// Clears keys from the journal of a server that is in service, when the control thread asks.
//
// To delete them there would not do: a primary would go on with nothing, while its followers hold the item. So a key
// of which the server is a place is copied, unless the routes send it to another pool.
#pragma once

#include <set>

#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

class Repairs {
 public:
  // Only the first worker takes requests.
  explicit Repairs(ViewKeeper& keeper);
  ~Repairs();
  Repairs(const Repairs&) = delete;
  Repairs& operator=(const Repairs&) = delete;

  [[nodiscard]] bool is_idle() const { return tasks_.empty(); }
  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  using Keys = freshness::MissedKeys::Deletes;
  struct Batch {
    std::shared_ptr<Link> link;
    size_t open;
    base::Signal ended;
  };

  base::Task<> repair_all(ServerId server, Keys keys);
  base::Task<> repair(Batch& batch, HashedKey key, freshness::Journal::Stamp stamp);

  ViewKeeper& keeper_;
  std::set<ServerId> busy_;
  base::Alive alive_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::pool
