// A read that cannot take the plain path, or that has got no hit there. It asks the key's places in turn, and the first
// that holds the item answers. A place that is late is not waited for, as far as the budget for hedges goes.
//
// If an owner lacks an item that the primary has, it is copied there before the client gets it.
#pragma once

#include "proxy/pool/handler.h"
#include "proxy/pool/hedging.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

// Its reply shows a CAS token or the state of one server's item. Then the primary is asked first, and its miss stands.
inline bool needs_primary(const Request& request) { return request.is_ordered(); }
// Whether each read looks if this place lacks the item.
inline bool is_being_filled(const Place& place, const Place& primary) {
  return place.is_owner && place.is_filling && !place.floor.is_contested() && &place != &primary;
}

// The place that is to be asked first, and what has come of that so far. At most one of the last three is set.
struct FirstTry {
  [[nodiscard]] bool is_none() const { return !has_missed && !failure && !late_call; }

  ServerId server = ServerId::none;
  bool has_missed = false;
  std::optional<Failure> failure;
  backend::Call late_call;
};

// With no `hedging`, every place is waited for.
base::Task<> read(ViewKeeper& keeper, Request& request, Hedging* hedging, FirstTry first);

}  // namespace ketamux::pool
