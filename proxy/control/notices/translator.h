// Puts the rings of the notices into this process's terms. That may build layouts, so it runs away from the loop, on
// any one thread.
#pragma once

#include "proxy/control/notices/description.h"

namespace ketamux::control {

// Which keys a past or running ring has kept from each server of a view.
struct Reach {
  pool::Epoch epoch;                      // without floors
  std::vector<pool::ServerId> some_keys;  // as the epoch says
  std::vector<pool::ServerId> all_keys;
};

struct Translation {
  struct Order {
    std::shared_ptr<const pool::PoolView> view;
    std::string pool;
    std::map<notices::Id, notices::Coverage> coverages;  // by the key of their past entry
    std::map<notices::Id, notices::Ring> rings;          // those that may have other primaries
    notices::Blobs blobs;
  };

  // Each lacks those that could not be read.
  std::map<notices::Id, Reach> reaches;
  std::map<notices::Id, std::shared_ptr<const pool::PoolView>> rings;
};

class Translator {
 public:
  Translation translate(const Translation::Order& order);
  // The view as it would be had this process made the ring itself. Servers that the report lacks are left out of it.
  // Nothing if the ring cannot be read.
  std::optional<pool::PoolView> rebase(const pool::PoolView& view, const notices::Ring& ring,
                                       const notices::Blobs& blobs, const PoolReport& report);

 private:
  class Servers;
  using Placements = std::vector<pool::Placement>;

  void begin(const pool::LayoutPtr& present, const pool::PoolView& view);
  std::optional<Placements> read(const notices::Coverage& coverage, const notices::Blobs& blobs, Servers& servers);
  pool::LayoutPtr layout_in(const notices::Blobs& blobs, notices::Id id);
  std::optional<pool::PoolView> read(const notices::Ring& ring, const notices::Blobs& blobs, Servers& servers);

  pool::LayoutPtr present_;
  std::vector<pool::LayoutPtr> offered_;  // only during a translation, since they may keep an earlier circle alive
  // Those of the last translation, and of the one before.
  std::array<std::map<notices::Id, pool::LayoutPtr>, 2> layouts_;
  std::array<std::map<std::pair<notices::Id, std::vector<size_t>>, pool::Placement>, 2> placements_;
};

}  // namespace ketamux::control
