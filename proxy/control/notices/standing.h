// Works out a pool's standing: which floors its servers have, what is contested, and which rivals its ring has.
#pragma once

#include "proxy/control/notices/notice_keeper.h"

namespace ketamux::control {

class StandingMaker {
 public:
  // The past entries that the routes of other pools give this one, as long as they run.
  using Routes = std::map<notices::Id, notices::Coverage>;

  // What has to be translated before make(), if anything.
  std::optional<Translation::Order> order_for(const std::shared_ptr<const pool::PoolView>& view,
                                              const std::string& pool, const NoticeKeeper& keeper,
                                              const Routes& routes) const;
  void take(const Translation::Order& order, Translation translation);

  [[nodiscard]] pool::Standing make(const pool::PoolView& view, const NoticeKeeper& keeper,
                                    const MonitorContext& context) const;
  // What the standing would be with nothing but this claim.
  [[nodiscard]] pool::Standing make_for(notices::Id claim, const pool::PoolView& view,
                                        const NoticeKeeper& keeper) const;
  // The past entries that the digest can take, by the view that was translated last.
  [[nodiscard]] std::vector<notices::Past::Part> digestible(const NoticeKeeper& keeper) const;

 private:
  using FloorOf = std::function<freshness::Floor(pool::ServerId)>;

  void add(pool::Standing& standing, const pool::PoolView& view, notices::Id key, const FloorOf& floor_of) const;
  void add_claim(pool::Standing& standing, const pool::PoolView& view, notices::Id claim,
                 const NoticeKeeper& keeper) const;

  std::shared_ptr<const pool::PoolView> view_;
  notices::Ids asked_for_;
  notices::Ids blobs_;
  Translation translation_;
};

}  // namespace ketamux::control
