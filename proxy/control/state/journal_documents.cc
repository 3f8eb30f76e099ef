#include "proxy/control/state/journal_documents.h"

#include "proxy/control/state/envelope.h"

namespace ketamux::state {

Json journal_document(uint64_t server, const freshness::SavedJournal& journal, net::Duration calendar_offset) {
  Json written{{"server", server},
               {"stale", journal.stale},
               {"in_doubt", journal.in_doubt},
               {"harmless", journal.harmless},
               {"unsettled", journal.unsettled},
               {"needs_floor", journal.needs_floor},
               {"doubts_all", journal.doubts_all}};
  if (journal.flush)
    written["flush"] = {journal.flush->time, (journal.flush->asked.time_since_epoch() + calendar_offset).count()};
  return written;
}

freshness::SavedJournal journal_in(const Json& document, net::Duration calendar_offset) {
  freshness::SavedJournal journal;
  document.at("stale").get_to(journal.stale);
  document.at("in_doubt").get_to(journal.in_doubt);
  journal.harmless = document.value("harmless", journal.harmless);
  journal.unsettled = document.value("unsettled", journal.unsettled);
  journal.needs_floor = document.at("needs_floor");
  journal.doubts_all = document.value("doubts_all", false);
  if (const auto flush = document.find("flush"); flush != document.end())
    journal.flush = {flush->at(0), net::Time(net::Duration(flush->at(1).get<int64_t>()) - calendar_offset)};
  return journal;
}

std::string write_journals(const OwedJournals& owed) {
  Json all = Json::array();
  for (const auto& [server, journal] : owed.journals) all.push_back(journal_document(server, journal, {}));
  return seal("journals", {{"cache", owed.cache}, {"journals", std::move(all)}});
}

std::optional<OwedJournals> read_journals(std::string_view bytes) try {
  return read_sealed("journals", bytes, [](const Json& document) {
    OwedJournals owed{document.at("cache")};
    for (const Json& each : document.at("journals")) owed.journals.emplace(each.at("server"), journal_in(each, {}));
    return owed;
  });
} catch (const Unreadable&) {
  return std::nullopt;
}

}  // namespace ketamux::state
