#include "proxy/pool/intent.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::pool {
namespace {

// Far longer than a write takes to fill its followers.
constexpr int32_t kIntentSeconds = 10;

std::string intent_key(const KeyPlaces& places) {
  return fmt::format("{}{:x}", protocol::kIntentPrefix, ring::xxh3(places.key()));
}

// With no key, a write that gets no answer puts none in doubt.
void send_without_key(KeyPlaces& places, const Place& place, protocol::Command command) {
  command.key = {};
  places.housekeep(place, command);
}

}  // namespace

void declare_intent(KeyPlaces& places, const Place& primary) {
  if (std::ranges::none_of(places.all(), [&](const Place& each) { return is_returned_home(each, primary); })) return;
  const std::string key = intent_key(places);
  protocol::Line line;
  protocol::Command store =
      store_command(key, {.verb = protocol::Verb::set, .size = 0, .exptime = kIntentSeconds}, line);
  store.body = protocol::kCrlf;
  send_without_key(places, primary, store);
}

void withdraw_intent(KeyPlaces& places, const Place& stand_in) {
  protocol::Line line;
  send_without_key(places, stand_in, delete_command(intent_key(places), line));
}

Call look_for_intent(KeyPlaces& places, const Place& stand_in) {
  protocol::Line line;
  return places.housekeep(stand_in, read_command(intent_key(places), line));
}

}  // namespace ketamux::pool
