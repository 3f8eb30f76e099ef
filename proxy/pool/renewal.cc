#include "proxy/pool/renewal.h"

#include "proxy/pool/inspection.h"
#include "proxy/pool/item.h"
#include "proxy/pool/key_lock.h"

namespace ketamux::pool {

// Like an incr, it could lift a leftover above a floor that is laid meanwhile, so a new view waits for it.
base::Task<bool> renew(ViewKeeper& keeper, HashedKey key, ServerId server, uint64_t up_to) {
  KeyLock lock(keeper, key);
  if (keeper.is_retired() || !lock.try_take()) co_return false;
  KeyPlaces places(keeper, key, keeper.worker().thread.loop.now());
  const ViewKeeper::WriteInFlight in_flight(keeper, key.text);
  const auto place = std::ranges::find(places.all(), server, &Place::server);
  if (place == places.all().end()) co_return true;
  if (!places.may_fill(*place)) co_return false;

  const Call look = places.housekeep(*place, protocol::cas_command);
  co_await look.wait();
  if (!look->has_run() || look->is_error()) co_return false;
  if (!look->is_hit()) co_return true;
  const Trust trust = co_await settle_trust(places, *place, look->reply.cas());
  if (trust != Trust::whole) co_return trust != Trust::in_doubt;
  // An append would take the mark off.
  if (const Call returned = return_recache_token(places, *place, look->reply)) co_await returned.wait();
  if (is_marked(look->reply) || look->reply.cas() > up_to) co_return true;

  const Call append = places.write(*place, protocol::renew_command, look->reply.cas());
  co_await append.wait();
  // An item in extstore takes no append, and one that is gone gives the same reply.
  co_return append->is_accepted() && append->reply.code != protocol::Code::ns;
}

}  // namespace ketamux::pool
