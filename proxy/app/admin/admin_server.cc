#include "proxy/app/admin/admin_server.h"

#include "conf/values.h"
#include "proxy/app/admin/assets.h"
#include "proxy/app/admin/documents.h"
#include "proxy/fleet/member.h"

namespace ketamux::admin {
namespace {

constexpr int kConflict = 409;
constexpr size_t kMostExplanations = 32;
constexpr const char* kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

Response json(std::string body) { return {HTTP_OK, std::move(body), kJsonType}; }

}  // namespace

AdminServer::AdminServer(net::EventLoop& loop, Guard guard, Sources sources)
    : guard_(std::move(guard)),
      sources_(std::move(sources)),
      watch_(loop, sources_),
      http_(loop, [this](const HttpRequest& request) { handle(request); }),
      page_writer_(loop),
      stats_(figures_page(stats_json, kJsonType)),
      metrics_(figures_page(metrics_text, kMetricsType)),
      metrics_with_prefixes_(figures_page(metrics_text_with_prefixes, kMetricsType)),
      fleet_([this](const auto& done) {
        sources_.member->ask_for_status([this, done](const fleet::Status& status) {
          done(std::make_shared<Response>(json(fleet_json(status, watch_))));
        });
      }),
      clients_([this](const auto& done) {
        sources_.list_clients([this, done](std::vector<stats::ClientFigures> busiest) {
          done(std::make_shared<Response>(json(clients_json(sources_.stats.clients, std::move(busiest)))));
        });
      }),
      taps_(loop, sources_.stats.taps, sources_.pools) {}

// With many backends such a page is megabytes long, so the loop only gathers its figures.
SharedPage AdminServer::figures_page(std::string (*format)(const Figures&), const char* content_type) {
  return SharedPage([this, format, content_type](const auto& done) {
    const auto page = std::make_shared<Response>(Response{HTTP_OK, "", content_type});
    const auto write = [page, format, figures = std::make_shared<Figures>(gather(sources_, watch_))] {
      add_shares(*figures);
      page->body = format(*figures);
    };
    page_writer_.run(write, [page, done] { done(page); });
  });
}

void AdminServer::handle(const HttpRequest& request) {
  const auto route = route_for(request.path_segments());
  if (!route) return request.answer({HTTP_NOTFOUND, "not found; try /, /stats or /metrics\n"});
  if (const auto refusal = guard_.refusal(request, route->is_sensitive)) return request.answer(*refusal);
  if (route->changes ? request.is_post() : request.is_get() || request.is_head()) return route->serve(request);
  const char* const method = route->changes ? "POST" : "GET";
  request.answer({.status = HTTP_BADMETHOD, .body = fmt::format("use {}\n", method), .headers = {{"Allow", method}}});
}

std::optional<AdminServer::Route> AdminServer::route_for(const std::vector<std::string>& path) {
  const auto open = [](auto serve) { return Route{false, false, serve}; };
  if (path.size() == 5 && path[0] == "pools" && path[2] == "backends" && (path[4] == "drain" || path[4] == "undrain")) {
    return Route{true, true, [this, path](const HttpRequest& request) { drain(request, path); }};
  }
  if (path.size() != 1) return std::nullopt;
  const std::string& name = path[0];
  if (const std::optional<Response> asset = find_asset(name))
    return open([asset](const HttpRequest& request) { request.answer(*asset); });
  if (name == "stats") return open([this](const HttpRequest& request) { stats_.serve(request); });
  if (name == "metrics") {  // a prefix is a part of a key's name
    return open([this](const HttpRequest& request) {
      (guard_.refusal(request, true) ? metrics_ : metrics_with_prefixes_).serve(request);
    });
  }
  if (name == "fleet") return open([this](const HttpRequest& request) { show_fleet(request); });
  if (name == "healthz") return open([](const HttpRequest& request) { request.answer({HTTP_OK, "ok\n"}); });
  if (name == "readyz") return open([this](const HttpRequest& request) { request.answer(readiness(request)); });
  if (name == "locate") {
    return open([this](const HttpRequest& request) {
      with_key(request,
               [&](const std::string& key, auto* pool) { request.answer(json(dump(location_of(pool, key)))); });
    });
  }
  if (name == "reload") return Route{true, true, [this](const HttpRequest& request) { reload(request); }};
  if (name == "purge") return Route{true, true, [this](const HttpRequest& request) { purge(request); }};
  return traffic_route_for(name);
}

// These show key names or client addresses.
std::optional<AdminServer::Route> AdminServer::traffic_route_for(std::string_view name) {
  const auto guarded = [](auto serve) { return Route{false, true, serve}; };
  const auto page = [&](auto make) {
    return guarded([make](const HttpRequest& request) { request.answer(json(make())); });
  };
  if (name == "hotkeys") return guarded([this](const HttpRequest& request) { request.answer(hot_keys(request)); });
  if (name == "prefixes") return page([this] { return prefixes_json(sources_.stats.prefixes.all()); });
  if (name == "slow") return page([this] { return slow_requests_json(sources_); });
  if (name == "audit") return page([this] { return audit_json(sources_.stats.audit); });
  if (name == "tap") return guarded([this](const HttpRequest& request) { taps_.serve(request); });
  if (name == "keys") return guarded([this](const HttpRequest& request) { keys_.list(request); });
  if (name == "clients") return guarded([this](const HttpRequest& request) { clients_.serve(request); });
  if (name != "explain") return std::nullopt;
  return guarded([this](const HttpRequest& request) {
    with_key(request, [&](const std::string& key, auto* pool) { explanations_.start(explain(request, key, pool)); });
  });
}

base::Task<> AdminServer::explain(HttpRequest request, std::string key, const control::PoolControl* pool) {
  if (explanations_under_way_ == kMostExplanations)
    co_return request.answer({HTTP_SERVUNAVAIL, "too many keys are being explained; try again\n"});
  ++explanations_under_way_;
  auto task = control::explain(sources_.pools, sources_.stats.noted_writes, pool, std::move(key));
  const control::Explanation explanation = co_await task;
  --explanations_under_way_;
  request.answer(json(explanation_json(explanation)));
}

Response AdminServer::hot_keys(const HttpRequest& request) const {
  const std::string by = request.parameter("by").value_or("rate");
  if (by != "rate" && by != "bytes") return {HTTP_BADREQUEST, "?by= is rate or bytes\n"};
  return json(hot_keys_json(sources_, by == "bytes"));
}

void AdminServer::reload(const HttpRequest& request) {
  note_change(request, "a reload");
  sources_.reload([request](const std::string& error) {
    request.answer(error.empty() ? Response{HTTP_OK, "reloaded\n"} : Response{HTTP_BADREQUEST, error + '\n'});
  });
}

void AdminServer::purge(const HttpRequest& request) {
  note_change(request, "a purge of the keys that start with " + conf::quote(request.parameter("prefix").value_or("")));
  keys_.purge(request);
}

void AdminServer::note_change(const HttpRequest& request, std::string what) const {
  std::string who = "the admin client at " + request.peer();
  if (const auto agent = request.header("User-Agent")) who += fmt::format(" ({})", conf::quote(*agent));
  sources_.stats.audit.add(std::move(who), std::move(what));
}

void AdminServer::show_fleet(const HttpRequest& request) {
  if (sources_.member == nullptr) return request.answer({HTTP_NOTFOUND, "this proxy is in no fleet\n"});
  fleet_.serve(request);
}

Response AdminServer::readiness(const HttpRequest& request) const {
  const std::optional<std::string> only = request.parameter("pool");
  if (only && sources_.pools.find(*only) == nullptr) return {HTTP_NOTFOUND, "no such pool\n"};
  if (sources_.is_leaving) return {HTTP_SERVUNAVAIL, "stopping\n"};
  const conf::Config& config = sources_.pools.config();
  for (size_t i = 0; i < config.pools.size(); ++i) {
    const auto& pool = sources_.pools.all()[i];
    const bool counts = only ? *only == pool->name() : config.is_vital(i);
    if (!counts || pool->is_ready()) continue;
    const bool awaits_others = !pool->notices()->keeper.is_serving() && !pool->view()->standing->is_cut_off;
    return {HTTP_SERVUNAVAIL,
            fmt::format("{} in pool {}\n", awaits_others ? "waiting for the other proxies" : "no backend is up",
                        pool->name())};
  }
  return {HTTP_OK, "ready\n"};
}

void AdminServer::with_key(const HttpRequest& request,
                           const std::function<void(std::string, const control::PoolControl*)>& serve) const {
  const std::string key = request.parameter("key").value_or("");
  if (key.empty() || key.size() > protocol::kMaxKeyBytes)
    return request.answer({HTTP_BADREQUEST, "give ?key= with 1 to 250 bytes\n"});
  if (const auto name = request.parameter("pool")) {
    const control::PoolControl* const pool = sources_.pools.find(*name);
    return pool == nullptr ? request.answer({HTTP_NOTFOUND, "no such pool\n"}) : serve(key, pool);
  }
  const auto [index, stored] = sources_.pools.config().resolve(key);
  serve(std::string(stored), index == conf::Config::kNoPool ? nullptr : sources_.pools.all()[index].get());
}

void AdminServer::drain(const HttpRequest& request, const std::vector<std::string>& path) const {
  control::PoolControl* const pool = sources_.pools.find(path[1]);
  const control::Monitor* const chosen = pool == nullptr ? nullptr : pool->servers().find(path[3]);
  if (chosen == nullptr) return request.answer({HTTP_NOTFOUND, "no such pool or backend\n"});
  const bool drained = path[4] == "drain";
  if (!drained && chosen->backend().is_drained)
    return request.answer({kConflict, "the file drains this backend; change it there, and reload\n"});
  const auto is_up = [pool](const auto& monitor) {
    return pool->view()->servers.at(monitor->id()).state == control::State::up &&
           !pool->notices()->keeper.news().drains().contains(monitor->identity());
  };
  if (drained && is_up(chosen) && std::ranges::count_if(pool->servers().members, is_up) == 1) {
    return request.answer({kConflict, "this is the last backend in service; draining it would fail every request\n"});
  }
  note_change(request, fmt::format("{} of {} in pool {}", drained ? "a drain" : "an undrain", path[3], pool->name()));
  sources_.view_source.set_drained(pool->name(), path[3], drained, [request, drained](const std::string& obstacle) {
    if (!obstacle.empty()) return request.answer({HTTP_SERVUNAVAIL, obstacle + '\n'});
    request.answer({HTTP_OK, drained ? "drained\n" : "undrained\n"});
  });
}

}  // namespace ketamux::admin
