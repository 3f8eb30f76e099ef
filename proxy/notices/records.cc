#include "proxy/notices/records.h"

#include <nlohmann/json.hpp>

namespace ketamux::notices {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JournalPart, holder, hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Copying, ring, is_in_step, done, failed, listed_servers, listed,
                                                checked, copied)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Renewed, up_to, servers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Notice, name, host, process, lease_ms, call, rings, debts, heard, down,
                                                unfit, doubts, is_alone, is_stopped, is_in_fleet, is_remote, copier,
                                                copying, renewed, backlogs, journals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Spread, layout, servers, flipped, flipped_by_drains)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Coverage, rings, pool, rules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ring, version, file, shape, parent, tag, past, coverage, down, began,
                                                copied_up_to, left_behind, warm_ups, ranks, first_homes,
                                                has_changed_homes, addresses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Past::Part, key, tick, is_debt, servers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Past, of, coverage, ring, is_fold, is_digest, costs_misses, parts)

template <typename Record>
std::string write(const Record& record) {
  nlohmann::json document = record;
  for (auto field = document.begin(); document.is_object() && field != document.end();)
    field = field->empty() || (field->is_boolean() && *field == false) ? document.erase(field) : std::next(field);
  return document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename Record>
std::optional<Record> read(std::string_view payload) try {
  return nlohmann::json::parse(payload).get<Record>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

template std::string write(const Notice&);
template std::string write(const Coverage&);
template std::string write(const Ring&);
template std::string write(const Past&);
template std::string write(const std::vector<Identity>&);
template std::string write(const std::vector<std::string>&);
template std::optional<Notice> read(std::string_view);
template std::optional<Ring> read(std::string_view);
template std::optional<Past> read(std::string_view);
template std::optional<std::vector<Identity>> read(std::string_view);
template std::optional<std::vector<std::string>> read(std::string_view);

}  // namespace ketamux::notices
