#include "proxy/fleet/records.h"

#include "proxy/control/state/envelope.h"
#include "proxy/control/state/view_documents.h"

namespace ketamux::fleet {
namespace {

using state::Json;

void take_format_1(const Json& document, net::Duration calendar_offset, View& view) {
  view.earlier = state::read_view(document, calendar_offset);
  for (size_t i = 0; i < view.earlier->pools.size(); ++i) {
    const conf::Pool& settings = view.layout->pools[i];
    const pool::PoolView& pool = *view.earlier->pools[i];
    for (size_t member = 0; member < settings.backends.size(); ++member) {
      const conf::Backend& backend = settings.backends[member];
      if (!backend.is_drained && pool.servers.at(pool.placement.servers[member]).state == pool::State::drained)
        view.drains.emplace(settings.name, backend.name);
    }
  }
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, name, joined, view, layout, moved, unreachable)

std::string write_view(const View& view) {
  Json document{{"number", view.number},
                {"origin", view.origin},
                {"layout", state::write_layout(*view.layout)},
                {"drains", Json::array()},
                {"endpoints", view.endpoints}};
  for (const auto& [pool, backend] : view.drains) document["drains"].push_back(Json::array({pool, backend}));
  if (!view.replaced.empty()) document["replaced"] = view.replaced;
  return state::seal("view", document);
}

View read_view(std::string_view bytes, net::Duration calendar_offset) {
  return state::read_sealed("view", bytes, [&](const Json& document) {
    View view{document.at("number"), std::make_shared<conf::Config>(state::read_layout(document.at("layout")))};
    if (document.contains("pools")) {
      take_format_1(document, calendar_offset, view);
      return view;
    }
    for (const Json& row : document.at("drains")) view.drains.emplace(row.at(0), row.at(1));
    document.at("endpoints").get_to(view.endpoints);
    view.origin = document.value<uint64_t>("origin", 0);
    view.replaced = document.value("replaced", view.replaced);
    return view;
  });
}

std::string write_report(const Report& report) {
  Json document = report;
  if (!report.reload_error.empty()) document["reload_error"] = report.reload_error;
  return state::seal("report", document);
}

std::vector<Report> read_reports(const std::vector<std::string>& all) {
  std::vector<Report> reports;
  for (const std::string& bytes : all) {
    try {
      reports.push_back(state::read_sealed("report", bytes, [](const Json& document) {
        auto report = document.get<Report>();
        report.reload_error = document.value("reload_error", "");
        return report;
      }));
    } catch (const state::Unreadable&) {  // it still counts as a member, by its notices
    }
  }
  return reports;
}

}  // namespace ketamux::fleet
