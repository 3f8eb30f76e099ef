// The release of memcached that a backend runs, and what that release does differently.
#pragma once

#include <string_view>

#include "proxy/protocol/text.h"
#include "proxy/protocol/verb_set.h"

namespace ketamux::protocol {

struct ServerVersion {
  // From text such as "1.6.14 Ubuntu". A server that gives no number counts as the oldest.
  static ServerVersion parse(std::string_view text);

  [[nodiscard]] bool has_gat() const { return number >= 1'005'003; }
  [[nodiscard]] bool has_meta() const { return number >= 1'006'000; }
  // Before, `ms` took its size as a flag, and keys could not be base64.
  [[nodiscard]] bool has_final_meta_syntax() const { return number >= 1'006'010; }
  // Before, `md` compared with zero instead of its C flag.
  [[nodiscard]] bool compares_on_delete() const { return reads_every_command() && !lacking.has(Verb::md); }
  // Before, the slab mover and extstore gave an item a new CAS when they moved it.
  [[nodiscard]] bool keeps_cas_of_moved_items() const { return number >= 1'006'024; }
  // In these releases, a reader that leaves during the last lines of a dump can crash the server.
  [[nodiscard]] bool survives_closed_dump() const { return number < 1'006'019 || number > 1'006'025; }
  [[nodiscard]] bool reads_every_command() const { return number >= 1'006'013; }

  bool operator==(const ServerVersion&) const = default;

  uint64_t number = 0;  // with three digits for each part
  bool is_ketamux = false;
  VerbSet lacking;  // as trials on one connection have shown
};

// Before 1.6.14, a longer line that arrives in pieces closes the connection, unless it is a get or gets.
constexpr size_t kLongestLineOfAnyServer = 1024;

enum class Wording : uint8_t { native, classic, impossible };

// Writes a command, other than a retrieval, as the server will understand it.
Wording reword_for(ServerVersion server, const Command& command, Line& line);

}  // namespace ketamux::protocol
