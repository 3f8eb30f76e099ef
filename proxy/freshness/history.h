// The rings since all backends were last on the ring, and each backend's floor when each ring began.
//
// A key's home is its owner on the full ring. The home keeps a journal of what it misses, so its copy needs no floor.
// Any other owner is a stand-in, and may hold a leftover from an earlier turn: only what it has stored since it last
// gained the key counts.
#pragma once

#include "proxy/freshness/floor.h"
#include "ring/ring.h"

namespace ketamux::freshness {

class History {
 public:
  struct Placement {
    size_t owner;
    size_t home;
    Floor floor;
  };

  explicit History(ring::Ring full) : full_(std::move(full)) {}

  [[nodiscard]] const ring::Ring& ring() const { return epochs_.empty() ? full_ : epochs_.back().ring; }
  [[nodiscard]] Placement place(std::string_view key) const {
    const size_t home = full_.owner(key);
    return epochs_.empty() ? Placement{home, home, kNoFloor} : trace(key, home);
  }

  // `floors` must have been read while the ring was the present one for every worker.
  void change_ring(const ring::LiveSet& live, std::vector<Floor> floors);
  [[nodiscard]] bool has_floors() const { return !epochs_.empty(); }
  // Counts the changes, so that a reading can be told from one that was begun too early.
  [[nodiscard]] uint64_t changes() const { return changes_; }
  // Applies a reading that was begun under the present ring. True if that changed anything.
  bool revise(size_t backend, Floor reading);

 private:
  struct Epoch {
    ring::Ring ring;
    std::vector<Floor> floors;
  };

  [[nodiscard]] Placement trace(std::string_view key, size_t home) const;

  ring::Ring full_;
  std::vector<Epoch> epochs_;
  uint64_t changes_ = 0;
};

}  // namespace ketamux::freshness
