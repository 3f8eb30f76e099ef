// The ring in use, and the earlier rings under which a backend may have come by a leftover.
//
// A key's homes are its owners on the full ring. Under one ring, a backend *keeps up* with the keys that it owns and,
// through its journal, with those whose home it is, as far as the routes send them to this pool. If a key's owner did
// not keep up with it under an earlier ring, then only what the owner has stored since that ring ended counts.
#pragma once

#include "proxy/freshness/floor.h"
#include "proxy/freshness/scope.h"
#include "ring/layout.h"

namespace ketamux::freshness {

class History {
 public:
  using LayoutPtr = std::shared_ptr<const ring::Layout>;
  using ScopePtr = std::shared_ptr<const Scope>;
  struct Placement {
    size_t owner;
    size_t home;
    Floor floor;
  };

  struct Next {
    LayoutPtr layout;
    ScopePtr scope;
    ring::LiveSet live;
    // For each member, where its server stands in the present layout, under whatever name, or kNobody.
    std::vector<size_t> origins;
    // Of those with no origin, the ones that have served before. Any other must have a floor over all of its items.
    std::vector<size_t> returning;
  };

  History(const LayoutPtr& layout, ScopePtr scope);

  [[nodiscard]] const ScopePtr& scope() const { return now_.scope; }
  [[nodiscard]] const LayoutPtr& layout() const { return now_.layout; }
  [[nodiscard]] const ring::LiveSet& live() const { return now_.live; }
  [[nodiscard]] bool is_full() const { return now_.is_full; }
  [[nodiscard]] const ring::Ring& ring() const { return now_.ring; }
  // Of the first copy.
  [[nodiscard]] Placement place(std::string_view key) const {
    const size_t owner = now_.ring.owner(key);
    return past_.empty() && now_.is_full ? Placement{owner, owner, kNoFloor} : trace(key, owner);
  }

  [[nodiscard]] Floor floor_of(std::string_view key, size_t owner) const;

  // A layout that is remembered is used again, which saves building it and keeps the history short.
  [[nodiscard]] LayoutPtr layout_for(const ring::Settings& settings, const std::vector<ring::Member>& members) const;
  [[nodiscard]] bool is_change(const Next& next) const;
  [[nodiscard]] bool needs_floors(const Next& next) const;
  // `floors` are those of the next layout's members, read while every worker was on the present ring. Returns floors to
  // lay over all of each member's items, in place of a ring that had to be forgotten; mostly it is empty.
  std::vector<Floor> change(const Next& next, std::vector<Floor> floors);

  [[nodiscard]] bool has_floors(size_t member) const;
  // Counts the changes, so that a reading can be told from one that was begun too early.
  [[nodiscard]] uint64_t changes() const { return changes_; }
  // Applies a reading that was begun under the present ring. True if that changed anything.
  bool revise(size_t member, Floor reading);

 private:
  struct Epoch {
    Epoch(LayoutPtr full, ScopePtr routed, ring::LiveSet on_ring);
    [[nodiscard]] bool kept_up(std::string_view key, size_t member) const;
    // Whether the layout is the same, with the same server in each place that matters here, and no key was gained.
    [[nodiscard]] bool has_the_places_of(const Epoch& newer) const;

    LayoutPtr layout;
    ScopePtr scope;
    ring::LiveSet live;
    bool is_full;
    ring::Ring ring;
    // Of a past ring, for each member of the present layout: its server's index then, and its floor when that ring
    // ended.
    std::vector<size_t> positions;
    std::vector<Floor> floors;
  };

  [[nodiscard]] Placement trace(std::string_view key, size_t owner) const;
  void renumber(const std::vector<size_t>& origins);
  void drop_repeats();
  std::vector<Floor> shorten();

  Epoch now_;
  std::vector<Epoch> past_;  // the newest first
  uint64_t changes_ = 0;
};

}  // namespace ketamux::freshness
