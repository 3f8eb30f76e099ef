// The journals that a proxy leaves on a server as it stops, as bytes.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "proxy/freshness/saved_journal.h"
#include "proxy/net/loop.h"

namespace ketamux::state {

class DocumentWriter;

struct OwedJournals {
  uint64_t cache = 0;
  std::multimap<uint64_t, freshness::SavedJournal> journals;  // by the server's identity
};

std::string write_journals(const OwedJournals& owed);
// Nothing if they are damaged, or of a newer format.
std::optional<OwedJournals> read_journals(std::string_view bytes);

// One journal, which is written alike in a saved state. `server` stands under that name.
void write_journal(DocumentWriter& writer, uint64_t server, const freshness::SavedJournal& journal,
                   net::Duration calendar_offset);
freshness::SavedJournal journal_in(const nlohmann::json& document, net::Duration calendar_offset);

}  // namespace ketamux::state
