#include "proxy/control/state/journal_documents.h"

#include "proxy/control/state/envelope.h"

namespace ketamux::state {

void write_journal(DocumentWriter& writer, uint64_t server, const freshness::SavedJournal& journal,
                   net::Duration calendar_offset) {
  Json rest{{"server", server}, {"needs_floor", journal.needs_floor}, {"doubts_all", journal.doubts_all}};
  if (journal.flush)
    rest["flush"] = {journal.flush->time, (journal.flush->asked.time_since_epoch() + calendar_offset).count()};
  writer.open_map();
  writer.add_entries(rest);
  writer.add_list("stale", journal.stale);
  writer.add_list("in_doubt", journal.in_doubt);
  writer.add_list("harmless", journal.harmless);
  writer.add_list("unsettled", journal.unsettled);
  writer.close();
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
  return seal_pieces("journals", [&owed](DocumentWriter& writer) {
    writer.open_map();
    writer.add_entries({{"cache", owed.cache}});
    writer.add("journals");
    writer.open_list();
    for (const auto& [server, journal] : owed.journals) write_journal(writer, server, journal, {});
    writer.close();
    writer.close();
  });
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
