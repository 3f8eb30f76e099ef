#include <fmt/format.h>

#include "conf/values.h"
#include "proxy/app/admin/documents.h"
#include "proxy/control/announcements.h"

namespace ketamux::admin {
namespace {

using control::Explanation;
using control::PlaceReport;
using HiddenBy = PlaceReport::HiddenBy;
using Standing = freshness::Journal::Standing::Kind;

constexpr std::array<std::string_view, 5> kRoles{"owner", "replica", "stand-in", "source", "home"};
constexpr std::array<std::string_view, 7> kHiddenBy{
    "", "floor", "journal", "doubt", "reservation", "out_of_service", "contested"};
constexpr std::array<std::string_view, 3> kStandings{"", "stale", "in_doubt"};

std::string_view role_of(const PlaceReport& place) { return kRoles[static_cast<size_t>(place.role)]; }

std::string describe_item(const PlaceReport& place) {
  return fmt::format("{} bytes, {}", place.size,
                     place.ttl ? fmt::format("expiring in {} s", *place.ttl) : "with no expiry");
}

std::string_view why_hidden(HiddenBy veil) {
  switch (veil) {
    case HiddenBy::floor: return ", but that is hidden by a floor: it may be from before the backend gained the key";
    case HiddenBy::placeholder: return ", which is the proxy's placeholder for a lease or a write under way";
    case HiddenBy::contest: return ", but another proxy may have replaced that elsewhere";
    case HiddenBy::out_of_service: return ", but is out of service";
    default: return "";
  }
}

std::string sentence_about(const PlaceReport& place) {
  std::string text = fmt::format("Its {} {} ", role_of(place), as_text(place.backend));
  if (place.state != control::State::up) text += fmt::format("is {}, and ", control::name_of(place.state));
  if (!place.is_held) {
    text += fmt::format("cannot be asked ({})", as_text(place.error));
  } else {
    text += *place.is_held ? fmt::format("holds {}{}", describe_item(place), why_hidden(place.hidden_by))
                           : "does not hold it";
  }
  if (place.standing == Standing::stale)
    text += ". The key is in its journal: it has missed a write, and what it holds is to be deleted";
  if (place.standing == Standing::in_doubt)
    text += ". The key is in doubt there: a write or flush is unconfirmed, or the backend is not yet caught up";
  return text + '.';
}

std::string verdict_of(const Explanation& explanation) {
  if (explanation.pool.empty()) return "A read would fail: no route takes this key, and there is no default pool.";
  if (explanation.cause == stats::Miss::proxy) return "A read would wait: this proxy has yet to hear from the others.";
  if (explanation.holder) return "A read would hit.";
  switch (explanation.cause) {
    case stats::Miss::backend_down: return "A read would miss, because its backend is down.";
    case stats::Miss::floor: return "A read would miss, because the item is hidden by a floor.";
    case stats::Miss::contested: return "A read would miss, because the key is contested.";
    case stats::Miss::journal: return "A read would miss, because the key is in the journal.";
    case stats::Miss::in_doubt: return "A read would miss, because the key is in doubt.";
    default:
      return "A read would miss, because the key is absent: it was never stored, or was deleted, expired or evicted.";
  }
}

std::string summary_of(const Explanation& explanation) {
  std::string summary = verdict_of(explanation);
  for (const PlaceReport& place : explanation.places) summary += ' ' + sentence_about(place);
  if (!explanation.disputed_by.empty()) {
    const control::PeerStatus& first = explanation.disputed_by.front();
    summary += fmt::format(" The proxy {} disagrees on its backend: {}.", as_text(first.name), first.difference);
    if (explanation.disputed_by.size() > 1)
      summary += fmt::format(" So do {} more.", explanation.disputed_by.size() - 1);
  } else if (explanation.is_disputed) {
    summary += " Its backend has just gained the key, and has no floor for it yet.";
  }
  if (explanation.near_ttl) {
    summary += fmt::format(" If the key is hot, the near cache may answer with a value that is up to {} old.",
                           conf::format_duration(*explanation.near_ttl));
  }
  return summary;
}

Json describe_place(const PlaceReport& finding) {
  Json place{{"backend", as_text(finding.backend)},
             {"address", as_text(finding.address)},
             {"role", role_of(finding)},
             {"state", control::name_of(finding.state)},
             {"held", or_null(finding.is_held)},
             {"journal", text_or_null(kStandings[static_cast<size_t>(finding.standing)])},
             {"error", text_or_null(finding.error)}};
  if (finding.is_held != true) return place;
  place["size"] = finding.size;
  place["ttl"] = or_null(finding.ttl);
  place["hidden_by"] = text_or_null(kHiddenBy[static_cast<size_t>(finding.hidden_by)]);
  return place;
}

}  // namespace

std::string explanation_json(const Explanation& explanation) {
  Json places = Json::array();
  for (const PlaceReport& place : explanation.places) places.push_back(describe_place(place));
  Json contested_by = Json::array();
  for (const control::PeerStatus& peer : explanation.disputed_by)
    contested_by.push_back({{"name", as_text(peer.name)}, {"difference", peer.difference}});
  return dump({{"key", as_text(explanation.key)},
               {"pool", text_or_null(explanation.pool)},
               {"result", explanation.holder ? "hit" : "miss"},
               {"cause", explanation.holder ? Json() : Json(name_of(explanation.cause))},
               {"summary", summary_of(explanation)},
               {"contested_by", contested_by},
               {"places", places}});
}

}  // namespace ketamux::admin
