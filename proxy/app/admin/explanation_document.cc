#include <fmt/format.h>

#include "conf/plural.h"
#include "conf/values.h"
#include "proxy/app/admin/documents.h"
#include "proxy/control/announcements.h"

namespace ketamux::admin {
namespace {

using control::Explanation;
using control::PlaceReport;
using control::WriteReport;
using WriteKind = stats::NotedWrite::Kind;
using HiddenBy = PlaceReport::HiddenBy;
using Standing = freshness::Journal::Standing::Kind;

constexpr std::array<std::string_view, 5> kRoles{"owner", "replica", "stand-in", "source", "home"};
constexpr std::array<std::string_view, 7> kHiddenBy{
    "", "floor", "journal", "doubt", "reservation", "out_of_service", "contested"};
constexpr std::array<std::string_view, 3> kStandings{"", "stale", "in_doubt"};

constexpr std::array<std::string_view, 4> kWrites{"stored", "touched", "deleted", "failed"};

std::string_view role_of(const PlaceReport& place) { return kRoles[static_cast<size_t>(place.role)]; }

std::string describe_item(const PlaceReport& place) {
  return fmt::format("{}, {}", conf::plural(place.size, "byte"),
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

std::string describe_losses(const PlaceReport& place) {
  std::vector<std::string> losses;
  const auto add = [&](std::string_view what, std::optional<std::chrono::seconds> within) {
    if (within) losses.push_back(fmt::format("{} in the last {} s", what, within->count()));
  };
  add("has started empty", place.started_within);
  add("has got a flush_all", place.flushed_within);
  add("has evicted items for lack of memory", place.evicted_within);
  return losses.empty() ? "" : fmt::format(". That server {}", fmt::join(losses, ", and "));
}

// memcached's clock ticks once a second, so an item may end that much early.
bool has_expired(const WriteReport& write) {
  return write.lifetime && write.age.count() + 1 >= write.lifetime->count();
}

std::string describe_lifetime(const WriteReport& write) {
  if (!write.lifetime) return "no expiry";
  if (write.gave_a_date && write.lifetime->count() == 0)
    return "a date in the past, so it has expired: memcached takes a lifetime of over 30 days as a Unix time";
  return fmt::format("a lifetime of {} s, {}", write.lifetime->count(),
                     has_expired(write) ? "so it has expired" : "which is not over");
}

// A later write may have escaped the sample, or gone through another proxy.
std::string describe_last_write(const std::optional<WriteReport>& write) {
  if (!write) {
    return "This proxy has noted no write of it, but keeps only a sample of recent ones: it may never have been "
           "stored, or may have been deleted, expired or evicted.";
  }
  const std::string start = fmt::format("The last write of it that this proxy noted, {} s ago, ", write->age.count());
  switch (write->kind) {
    case WriteKind::deleted: return start + "deleted it.";
    case WriteKind::failed: return start + "failed, which can remove the old item.";
    case WriteKind::touched: return start + "gave it " + describe_lifetime(*write) + '.';
    case WriteKind::stored: break;
  }
  return start + "stored it with " + describe_lifetime(*write) + '.';
}

std::string describe_outage(const Explanation& explanation) {
  const auto stand_in = std::ranges::find(explanation.places, PlaceReport::Role::stand_in, &PlaceReport::role);
  if (stand_in != explanation.places.end())
    return fmt::format("Until that is back, the key is stored at {} and read there.", as_text(stand_in->backend));
  return explanation.rehashes ? "Once that is ejected, the key goes to another backend, if one is up."
                              : "Its writes fail until that is back, since on_failure is fail.";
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
  text += describe_losses(place);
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
    case stats::Miss::backend_down:
      return "A read would miss, because its backend is down. " + describe_outage(explanation);
    case stats::Miss::floor: return "A read would miss, because the item is hidden by a floor.";
    case stats::Miss::contested: return "A read would miss, because the key is contested.";
    case stats::Miss::journal: return "A read would miss, because the key is in the journal.";
    case stats::Miss::in_doubt: return "A read would miss, because the key is in doubt.";
    default: return "A read would miss, because the key is absent. " + describe_last_write(explanation.last_write);
  }
}

std::string summary_of(const Explanation& explanation) {
  std::string summary = verdict_of(explanation);
  for (const PlaceReport& place : explanation.places) summary += ' ' + sentence_about(place);
  if (!explanation.disputed_by.empty()) {
    const control::PeerStatus& first = explanation.disputed_by.front();
    summary += fmt::format(" The proxy {} disagrees on its backend: {}.", as_text(first.name), first.difference);
    if (explanation.disputed_by.size() > 1)
      summary += fmt::format(" So {} {} more.", explanation.disputed_by.size() == 2 ? "does" : "do",
                             explanation.disputed_by.size() - 1);
  } else if (explanation.is_disputed) {
    summary += " Its backend has just gained the key, and has no floor for it yet.";
  }
  if (explanation.near_ttl) {
    summary += fmt::format(" If the key is hot, the near cache may answer with a value that is up to {} old.",
                           conf::format_duration(*explanation.near_ttl));
  }
  return summary;
}

Json seconds_or_null(std::optional<std::chrono::seconds> span) { return span ? Json(span->count()) : Json(); }

Json describe_write(const WriteReport& write) {
  return {{"result", kWrites[static_cast<size_t>(write.kind)]},
          {"age_seconds", write.age.count()},
          {"ttl", seconds_or_null(write.lifetime)},
          {"expired", has_expired(write)}};
}

Json describe_place(const PlaceReport& finding) {
  Json place{{"backend", as_text(finding.backend)},
             {"address", as_text(finding.address)},
             {"role", role_of(finding)},
             {"state", control::name_of(finding.state)},
             {"held", or_null(finding.is_held)},
             {"journal", text_or_null(kStandings[static_cast<size_t>(finding.standing)])},
             {"error", text_or_null(finding.error)},
             {"started_within", seconds_or_null(finding.started_within)},
             {"flushed_within", seconds_or_null(finding.flushed_within)},
             {"evicted_within", seconds_or_null(finding.evicted_within)}};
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
               {"last_write", explanation.last_write ? describe_write(*explanation.last_write) : Json()},
               {"contested_by", contested_by},
               {"places", places}});
}

}  // namespace ketamux::admin
