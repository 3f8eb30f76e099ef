#include "proxy/control/state/saved_state_documents.h"

#include "proxy/control/state/envelope.h"
#include "proxy/control/state/journal_documents.h"
#include "proxy/control/state/view_documents.h"

namespace ketamux::freshness {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MoverTally, pid, is_moving, rescues, bytes_read)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Renumberings::Range, above, up_to, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Renumberings::Readings, renumbered, first_counter, after_first_counter, counter,
                                   before_counter)

}  // namespace ketamux::freshness

namespace ketamux::state {
namespace {

using net::Duration;

Duration duration_in(const Json& number) { return Duration(number.get<int64_t>()); }

void write_lists_of_keys(DocumentWriter& writer, const control::SavedState& state, Duration offset) {
  writer.add("journals");
  writer.open_list();
  for (const auto& [id, journal] : state.journals) write_journal(writer, static_cast<uint64_t>(id), journal, offset);
  writer.close();
  if (state.backlogs.empty()) return;
  writer.add("backlogs");
  writer.open_map();
  for (const auto& [pool, backlog] : state.backlogs) {
    writer.add(pool);
    writer.open_map();
    writer.add_entries(
        {{"needs_flush", backlog.needs_flush}, {"since", (backlog.since.time_since_epoch() + offset).count()}});
    writer.add_list("keys", backlog.keys);
    writer.close();
  }
  writer.close();
}

control::Journals journals_in(const Json& all, Duration offset) {
  control::Journals journals;
  for (const Json& written : all) journals[written.at("server")] = journal_in(written, offset);
  return journals;
}

Json notices_document(const control::SavedNotices& notices) {
  Json floors = Json::array();
  Json serials = Json::array();
  for (const auto& [server, saved] : notices.floors) {
    serials.push_back(Json::array({server, saved.last_serial}));
    for (const auto& [entry, floor] : saved.table)
      floors.push_back(Json::array({server, entry.first, entry.second, floor.serial, notices::write_floor(floor)}));
  }
  return {{"owner", notices.owner},
          {"board", notices.board},
          {"floors", floors},
          {"serials", serials},
          {"silent", notices.silent},
          {"predecessors", notices.predecessors},
          {"unused_ring", notices.unused_ring}};
}

control::SavedNotices notices_in(const Json& document) {
  control::SavedNotices saved{
      document.at("owner"), document.at("board"), {}, document.at("silent").get<notices::Identities>()};
  for (const Json& row : document.at("floors")) {
    std::optional<freshness::Floor> floor = notices::read_floor(row.at(4).get<std::string>());
    if (!floor) throw Unreadable("it is damaged");
    floor->serial = row.at(3);
    saved.floors[row.at(0)].table[{row.at(1), row.at(2)}] = *floor;
  }
  saved.predecessors = document.value("predecessors", saved.predecessors);
  saved.unused_ring = document.value("unused_ring", saved.unused_ring);
  for (const Json& row : document.value("serials", Json::array())) saved.floors[row.at(0)].last_serial = row.at(1);
  return saved;
}

}  // namespace

std::string write_state(const control::SavedState& state, Duration calendar_offset) {
  Json document{{"view", write_view(state.view, calendar_offset)},
                {"flushes_due", Json::object()},
                {"listeners", state.history.listeners},
                {"backends", state.history.backends},
                {"admin", state.admin},
                {"fleet", state.fleet},
                {"notices", Json::object()}};
  for (const auto& [pool, due] : state.flushes_due)
    document["flushes_due"][pool] = (due.time_since_epoch() + calendar_offset).count();
  for (const auto& [pool, notices] : state.notices) document["notices"][pool] = notices_document(notices);
  for (const net::Endpoint& endpoint : state.removed_in_doubt) document["removed_in_doubt"].push_back(endpoint.text());
  if (!state.renumberings.empty()) document["renumberings"] = state.renumberings;
  if (!state.history.stripping_routes.empty()) document["stripping_routes"] = state.history.stripping_routes;
  return seal_pieces("state", [&](DocumentWriter& writer) {
    writer.open_map();
    writer.add_entries(document);
    write_lists_of_keys(writer, state, calendar_offset);
    writer.close();
  });
}

control::SavedState read_state(std::string_view bytes, Duration calendar_offset) {
  return read_sealed("state", bytes, [&](const Json& document) {
    control::SavedState state{read_view(document.at("view"), calendar_offset),
                              journals_in(document.at("journals"), calendar_offset)};
    for (const auto& due : document.at("flushes_due").items())
      state.flushes_due[due.key()] = net::Time(duration_in(due.value()) - calendar_offset);
    document.at("listeners").get_to(state.history.listeners);
    document.at("backends").get_to(state.history.backends);
    state.history.stripping_routes = document.value("stripping_routes", state.history.stripping_routes);
    const Json backlogs = document.value("backlogs", Json::object());
    for (const auto& entry : backlogs.items()) {
      const Json& each = entry.value();
      state.backlogs[entry.key()] = {each.at("keys"), each.at("needs_flush"),
                                     net::Time(duration_in(each.at("since")) - calendar_offset)};
    }
    state.admin = document.at("admin");
    const Json notices = document.value("notices", Json::object());
    for (const auto& entry : notices.items()) state.notices[entry.key()] = notices_in(entry.value());
    for (const Json& text : document.value("removed_in_doubt", Json::array())) {
      if (const auto endpoint = net::Endpoint::parse(text)) state.removed_in_doubt.push_back(*endpoint);
    }
    state.renumberings = document.value("renumberings", state.renumberings);
    state.fleet = document.contains("seat") ? document["seat"].at("fleet").get<std::string>()
                                            : document.value("fleet", "");  // format 1
    return state;
  });
}

}  // namespace ketamux::state
