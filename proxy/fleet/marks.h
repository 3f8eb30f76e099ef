// Marks let a member that cannot reach the store find out whether the fleet has gone on without it.
//
// The *generation* counts expulsions, and the leader keeps it in every server as an item, the mark. A member with no
// lease may serve while more than half of the servers in service have a mark that is no newer than the generation which
// it knows. The leader gives up waiting for a member only a lease's time after it has raised at least half.
#pragma once

#include "proxy/fleet/context.h"

namespace ketamux::fleet {

class Marks {
 public:
  explicit Marks(Context& context);

  // Whether a member that knows this generation may serve.
  base::Task<bool> allow(uint64_t generation);
  struct Raised {
    bool is_enough = false;
    uint64_t highest = 0;  // of those found
  };
  base::Task<Raised> raise_to(uint64_t generation);

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  using Found = std::map<pool::ServerId, uint64_t>;
  struct Round;

  base::Task<Found> visit_all(const pool::View& view, std::optional<uint64_t> raised_to);
  base::Task<> visit(std::shared_ptr<control::Monitor> monitor, Round& round);

  Context& context_;
  std::string key_;
};

}  // namespace ketamux::fleet
