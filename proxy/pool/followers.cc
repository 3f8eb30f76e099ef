#include "proxy/pool/followers.h"

#include <algorithm>

#include "proxy/pool/inspection.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

using protocol::Code;
using protocol::Verb;

constexpr int kTries = 3;

}  // namespace

void Followers::add(const Place& place) {
  Follower& follower = open_.emplace_back(Follower{&place, places_.stamp(place)});
  // The claim then fails at once, before anything runs at the primary.
  if (places_.refusal(place)) return claim(follower, Verb::add);
  if (!places_.may_fill(place)) {
    follower.cas = 0;
  } else if (kept_ != nullptr) {
    const auto kept = std::ranges::find(kept_->claims, place.server, &KeptClaims::Claim::server);
    if (kept != kept_->claims.end() && kept->process == place.process) follower.cas = kept->cas;
  }
  if (!follower.cas) claim(follower, Verb::add);
}

// `verb` is add, which leaves an item as it is, or set.
void Followers::claim(Follower& follower, Verb verb) {
  const protocol::PlaceholderBody body = protocol::placeholder_body(places_.key());
  net::Buffer value(memory(), net::Buffer::Use::single_message);
  value.append({body.data(), body.size()});
  const size_t size = body.size() - protocol::kCrlf.size();
  places_.store(*follower.place, {.verb = verb, .size = size, .exptime = protocol::kPlaceholderSeconds}, value);
  follower.look = look_for_cas(*follower.place);
}

Call Followers::look_for_cas(const Place& place) {
  return places_.answers_meta(place) ? places_.housekeep(place, protocol::cas_command) : look_at(places_, place, true);
}

base::Task<> Followers::await_claims() {
  for (Follower& follower : open_) {
    if (!follower.look) continue;
    const Call look = std::move(follower.look);
    co_await look.wait();
    if (!look->has_run() || look->is_error()) fail(follower, look->cause());
    follower.cas = look->is_miss() ? std::nullopt : std::optional(look->reply.cas());
  }
  std::erase_if(open_, [](const Follower& each) { return each.is_done; });
}

void Followers::abandon() {
  if (!places_.view().is_alone()) return;
  for (const Follower& follower : open_) places_.link(*follower.place).journal().record_unsettled(places_.key());
}

base::Task<> Followers::fill(const Item& item) {
  if (kept_ != nullptr) kept_->claims.clear();
  co_await try_to_fill(item, kept_ != nullptr && kept_->are_wanted);
  for (int tries = 2; tries <= kTries && any(); ++tries) {
    for (Follower& follower : open_) {
      // A server that renumbers unchanged items could defeat every try, and be left with the old value.
      const Place& place = *follower.place;
      const bool may_renumber = !places_.version(place).keeps_cas_of_moved_items() || places_.server(place).is_proxy;
      claim(follower, tries == kTries && may_renumber ? Verb::set : Verb::add);
    }
    co_await await_claims();
    if (!any()) break;
    Item newer(places_);
    const Call fetch = places_.housekeep(primary_, protocol::fetch_command);
    co_await fetch.wait();
    if (has_failed(fetch)) {
      for (Follower& follower : open_) fail(follower, fetch->cause());
      break;
    }
    return_recache_token(places_, primary_, fetch->reply);
    newer.take_from(fetch);
    co_await try_to_fill(newer, false);
  }
}

base::Task<> Followers::try_to_fill(const Item& item, bool keeps_claims) {
  // With CAS turned off, only the key's lock keeps other fills away.
  const auto stores = [&, can_be_copied = item.can_be_copied()](const Follower& follower) {
    return can_be_copied && places_.may_fill(*follower.place) && (follower.cas != 0 || places_.view().is_alone());
  };
  for (Follower& follower : open_) {
    if (!follower.cas) continue;
    const Place& place = *follower.place;
    places_.link(place).journal().record_if_in_doubt(places_.key());
    // A delete with no CAS is right for whichever process the server has by now.
    const Place target = follower.cas == 0 ? Place{.server = place.server} : place;
    follower.fill = stores(follower) ? item.store_at(place, *follower.cas)
                                     : places_.write(target, protocol::delete_if_unchanged_command, *follower.cas,
                                                     places_.version(place).compares_on_delete());
    // A look on another lane could come before the fill.
    if (keeps_claims && stores(follower) && !follower.fill.request().is_bulky) follower.look = look_for_cas(place);
  }
  for (Follower& follower : open_) {
    if (follower.cas) {
      co_await await_fill(follower, item, stores(follower));
    } else {
      note_empty(follower, item);  // as when it is full
    }
  }
  std::erase_if(open_, [](const Follower& each) { return each.is_done; });
}

base::Task<> Followers::await_fill(Follower& follower, const Item& item, bool stores) {
  const Place& place = *follower.place;
  Call fill = std::move(follower.fill);
  const Call look = std::move(follower.look);
  co_await fill.wait();
  // A server with no room for the item can still delete, and so can one that is older than the view says.
  if (fill->is_error() || fill->failure == Failure::unsupported) {
    stores = false;
    fill = places_.write(place, protocol::delete_command);
    co_await fill.wait();
  }
  if (!fill->is_accepted()) {
    // A store with no CAS can land over the write of a later proxy. So it counts as a miss, and gives a debt.
    if (stores && follower.cas == 0) places_.link(place).journal().record_if_in_doubt(places_.key());
    co_return fail(follower, fill->cause());
  }
  const Code code = fill->reply.code;
  if (code == Code::exists || code == Code::ex || (stores && code != Code::stored && code != Code::hd)) co_return;

  follower.is_done = true;
  if (stores) ++stored_;
  if (stores && kept_ == nullptr) {
    places_.link(primary_).count(stats::Backend::copied_from);
    places_.link(place).count(stats::Backend::copied_to);
  }
  stores ? places_.note_cleared(place, follower.stamp) : note_empty(follower, item);
  if (!look) co_return;
  co_await look.wait();
  if (look->is_hit()) kept_->claims.push_back({place.server, place.process, look->reply.cas()});
}

// A place that comes before the acting primary stays in its journal, or it would take over again without the item.
void Followers::note_empty(const Follower& follower, const Item& item) {
  places_.note_cleared(*follower.place, follower.place < &primary_ && item.exists() ? 0 : follower.stamp);
  // Even with no item, since its delete may have come after the fill of a proxy that already has the floor.
  if (places_.awaits_floor(*follower.place)) places_.link(*follower.place).journal().ask_for_copy(places_.key());
}

// A server that cannot be told of a key that is not text has never been given it.
void Followers::fail(Follower& follower, Failure failure) {
  follower.is_done = true;
  if (failure == Failure::unsupported && !protocol::is_text_key(places_.key()))
    return places_.note_cleared(*follower.place, follower.stamp);
  if (places_.view().is_alone()) places_.link(*follower.place).journal().record_unsettled(places_.key());
  failed_.push_back(follower.place->server);
  failure_ = failure;
}

}  // namespace ketamux::pool
