#include "proxy/fleet/records.h"

#include <fmt/core.h>

#include "proxy/control/state/envelope.h"

namespace ketamux::fleet {
namespace {

using state::Json;
using state::seal;

template <typename Record>
Record record_in(const Json& written) {
  return written.get<Record>();
}

template <typename Record>
std::optional<Record> read_record(std::string_view kind, const Entry& entry,
                                  Record (*read)(const Json&) = record_in<Record>) {
  if (entry.revision == 0) return std::nullopt;
  try {
    return state::read_sealed(kind, entry.value, read);
  } catch (const state::Unreadable&) {
    return std::nullopt;
  }
}

}  // namespace

// These fields are stored under their own names, and so must keep them.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LeaderRecord, session, lease, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Drain, pool, backend)
// Its generation is stored beside these, as "era".
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, view, layout, down, recovering, unprobed, owed, doubted, moved, unreachable)

std::string Keys::registration(SessionId session) const { return fmt::format("{}{:016x}/seat", members, session); }
std::string Keys::report(SessionId session) const { return fmt::format("{}{:016x}/report", members, session); }
std::string Keys::layout(uint64_t hash) const { return fmt::format("{}{:016x}", layouts, hash); }

std::string Keys::drain(const std::string& pool, const std::string& backend) const {
  return fmt::format("{}{:016x}", drains, state::hash_of(Json::array({pool, backend})));
}

uint64_t Keys::number_in(const std::string& key, const std::string& prefix) {
  return std::strtoull(key.c_str() + prefix.size(), nullptr, 16);
}

std::string write_registration(const Registration& registration) {
  return seal("seat", {{"name", registration.name},
                       {"standing", registration.standing},
                       {"lease", registration.lease},
                       {"lease_ns", registration.lease_length.count()},
                       {"era", registration.generation},
                       {"owed", registration.owed},
                       {"format", registration.format}});
}

std::optional<Registration> read_registration(const Entry& entry) {
  return read_record<Registration>("seat", entry, [](const Json& registration) {
    return Registration{registration.at("name"),  registration.at("standing"),
                        registration.at("lease"), net::Duration(registration.at("lease_ns").get<int64_t>()),
                        registration.at("era"),   registration.at("owed").get<Servers>(),
                        registration.at("format")};
  });
}

std::string write_report(const Report& report) {
  Json written = report;
  written["era"] = report.generation;
  return seal("report", written);
}

std::optional<Report> read_report(const Entry& entry) {
  return read_record<Report>("report", entry, [](const Json& written) {
    auto report = written.get<Report>();
    report.generation = written.at("era");
    return report;
  });
}

std::string write_leader(const LeaderRecord& leader) { return seal("leader", leader); }

std::optional<LeaderRecord> read_leader(const Entry& entry) { return read_record<LeaderRecord>("leader", entry); }

std::string write_drain(const Drain& drain) { return seal("drain", drain); }

std::optional<Drain> read_drain(const Entry& entry) { return read_record<Drain>("drain", entry); }

std::string write_generation(uint64_t generation) { return seal("era", {{"era", generation}}); }

std::optional<uint64_t> read_generation(const Entry& entry) {
  return read_record<uint64_t>("era", entry,
                               [](const Json& generation) { return generation.at("era").get<uint64_t>(); });
}

std::string write_suspects(const Servers& servers) { return seal("suspects", {{"servers", servers}}); }

std::optional<Servers> read_suspects(const Entry& entry) {
  return read_record<Servers>("suspects", entry,
                              [](const Json& suspects) { return suspects.at("servers").get<Servers>(); });
}

std::string write_asked_layout(const conf::Config& config) { return seal("layout", state::write_layout(config)); }

std::optional<conf::Config> read_asked_layout(const Entry& entry) {
  return read_record("layout", entry, state::read_layout);
}

std::string write_numbered_view(const NumberedView& numbered, net::Duration calendar_offset) {
  Json document = state::write_view(numbered.view, calendar_offset);
  document["number"] = numbered.number;
  return seal("view", document);
}

NumberedView read_numbered_view(std::string_view bytes, state::ViewReader& reader) {
  return state::read_sealed("view", bytes, [&](const Json& document) {
    return NumberedView{document.at("number"), reader.read(document)};
  });
}

}  // namespace ketamux::fleet
