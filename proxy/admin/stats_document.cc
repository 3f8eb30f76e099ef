#include "proxy/admin/stats_document.h"

#include <nlohmann/json.hpp>

namespace ketamux::admin {
namespace {

using Json = nlohmann::ordered_json;

template <typename Name>
void add_counters(const stats::PerThread<Name>& counters, Json& object) {
  size_t index = 0;
  for (const stats::Description& counter : describe(Name{})) {
    object[std::string(counter.name)] = counters.total(static_cast<Name>(index++));
  }
}

Json describe_backend(const control::BackendStatus& status) {
  Json backend{{"address", status.backend->address.text()},
               {"state", status.state},
               {"weight", status.backend->weight},
               {"share", status.share}};
  add_counters(status.shared->counters, backend);
  const auto journal = status.shared->journal.summary();
  backend["journal_keys"] = journal.keys;
  backend["journal_overflows"] = journal.overflows;
  backend["ejections"] = status.ejections;
  backend["last_error"] = status.last_error.empty() ? Json() : Json(status.last_error);
  return backend;
}

}  // namespace

std::string stats_document(const stats::ProxyStats& stats, const net::MemoryBudget& memory,
                           control::PoolController& pool) {
  Json document{{"version", stats::kRelease},
                {"uptime_seconds", stats.uptime_seconds()},
                {"threads", stats.threads},
                {"clients", stats.clients.load()},
                {"buffered_bytes", memory.used.load()}};
  add_counters(stats.counters, document);
  Json& backends = document["pools"][pool.name()]["backends"];
  for (const control::BackendStatus& status : pool.status()) backends[status.backend->name] = describe_backend(status);
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ketamux::admin
