#include "proxy/admin/admin_server.h"

#include "proxy/admin/assets.h"
#include "proxy/admin/documents.h"
#include "proxy/fleet/member.h"

namespace ketamux::admin {
namespace {

constexpr int kConflict = 409;

Response json(std::string body) { return {HTTP_OK, std::move(body), "application/json"}; }

}  // namespace

AdminServer::AdminServer(net::EventLoop& loop, Guard guard, Sources sources, Reloader reload)
    : guard_(std::move(guard)),
      sources_(sources),
      reload_(std::move(reload)),
      http_(loop, [this](const HttpRequest& request) { handle(request); }),
      page_writer_(loop),
      stats_(sources_, page_writer_, stats_json, "application/json"),
      metrics_(sources_, page_writer_, metrics_text, "text/plain; version=0.0.4; charset=utf-8"),
      fleet_([this](const auto& done) {
        sources_.member->ask_for_status(
            [done](const fleet::Status& status) { done(std::make_shared<Response>(json(fleet_json(status)))); });
      }) {}

void AdminServer::handle(const HttpRequest& request) {
  const auto route = route_for(request.path_segments());
  if (!route) return request.answer({HTTP_NOTFOUND, "not found; try /, /stats or /metrics\n"});
  if (const auto refusal = guard_.refusal(request, route->is_sensitive)) return request.answer(*refusal);
  if (route->changes ? request.is_post() : request.is_get()) return route->serve(request);
  const char* const method = route->changes ? "POST" : "GET";
  request.answer({.status = HTTP_BADMETHOD, .body = fmt::format("use {}\n", method), .headers = {{"Allow", method}}});
}

std::optional<AdminServer::Route> AdminServer::route_for(const std::vector<std::string>& path) {
  const auto page = [](auto make, bool is_sensitive = false) {
    return Route{false, is_sensitive, [make](const HttpRequest& request) { request.answer(make()); }};
  };
  const auto asset = [&](const char* text, const char* type) {
    return page([=] { return Response{HTTP_OK, text, type}; });
  };
  const auto figures = [](FiguresPage& served) {
    return Route{false, false, [&served](const HttpRequest& request) { served.serve(request); }};
  };

  if (path.size() == 5 && path[0] == "pools" && path[2] == "backends" && (path[4] == "drain" || path[4] == "undrain")) {
    return Route{true, true, [this, path](const HttpRequest& request) { drain(request, path); }};
  }
  if (path.size() != 1) return std::nullopt;
  const std::string& name = path[0];
  if (name.empty()) return asset(kDashboardHtml, "text/html; charset=utf-8");
  if (name == "dashboard.css") return asset(kDashboardCss, "text/css; charset=utf-8");
  if (name == "dashboard.js") return asset(kDashboardJs, "text/javascript; charset=utf-8");
  if (name == "stats") return figures(stats_);
  if (name == "hotkeys") return page([this] { return json(hot_keys_json(sources_)); }, true);
  if (name == "metrics") return figures(metrics_);
  if (name == "fleet") return Route{false, false, [this](const HttpRequest& request) { show_fleet(request); }};
  if (name == "healthz") return page([] { return Response{HTTP_OK, "ok\n"}; });
  if (name == "readyz")
    return Route{false, false, [this](const HttpRequest& request) { request.answer(readiness(request)); }};
  if (name == "locate")
    return Route{false, false, [this](const HttpRequest& request) { request.answer(locate(request)); }};
  if (name != "reload") return std::nullopt;
  return Route{
      true, true, [this](const HttpRequest& request) {
        reload_([request](const std::string& error) {
          request.answer(error.empty() ? Response{HTTP_OK, "reloaded\n"} : Response{HTTP_BADREQUEST, error + '\n'});
        });
      }};
}

void AdminServer::show_fleet(const HttpRequest& request) {
  if (sources_.member == nullptr) return request.answer({HTTP_NOTFOUND, "this proxy is in no fleet\n"});
  fleet_.ask([request](const SharedResponse& response) { request.answer(response); });
}

Response AdminServer::readiness(const HttpRequest& request) const {
  const std::optional<std::string> only = request.parameter("pool");
  if (only && sources_.pools.find(*only) == nullptr) return {HTTP_NOTFOUND, "no such pool\n"};
  if (sources_.is_leaving) return {HTTP_SERVUNAVAIL, "stopping\n"};
  if (sources_.member != nullptr && !sources_.member->is_serving())
    return {HTTP_SERVUNAVAIL, "this member is cut off from its fleet\n"};
  for (const auto& pool : sources_.pools.all()) {
    if (only.value_or(pool->name()) == pool->name() && !pool->is_ready())
      return {HTTP_SERVUNAVAIL, fmt::format("no backend is up in pool {}\n", pool->name())};
  }
  return {HTTP_OK, "ready\n"};
}

Response AdminServer::locate(const HttpRequest& request) const {
  const std::string key = request.parameter("key").value_or("");
  if (key.empty() || key.size() > protocol::kMaxKeyBytes) return {HTTP_BADREQUEST, "give ?key= with 1 to 250 bytes\n"};
  if (const auto name = request.parameter("pool")) {
    const control::PoolControl* const pool = sources_.pools.find(*name);
    return pool == nullptr ? Response{HTTP_NOTFOUND, "no such pool\n"} : json(locate_json(pool, key));
  }
  const size_t index = sources_.pools.config().likely_pool(key);
  return json(locate_json(index == conf::Config::kNoPool ? nullptr : sources_.pools.all()[index].get(), key));
}

void AdminServer::drain(const HttpRequest& request, const std::vector<std::string>& path) const {
  control::PoolControl* const pool = sources_.pools.find(path[1]);
  const control::Monitor* const chosen = pool == nullptr ? nullptr : pool->membership().find(path[3]);
  if (chosen == nullptr) return request.answer({HTTP_NOTFOUND, "no such pool or backend\n"});
  const bool drained = path[4] == "drain";
  if (!drained && chosen->backend().is_drained)
    return request.answer({kConflict, "the file drains this backend; change it there, and reload\n"});
  const auto is_up = [pool, this](const auto& monitor) {
    return (sources_.member != nullptr ? pool->view()->servers.at(monitor->id()).state : monitor->state()) ==
           control::State::up;
  };
  if (drained && is_up(chosen) && std::ranges::count_if(pool->membership().members, is_up) == 1) {
    return request.answer({kConflict, "this is the last backend in service; draining it would fail every request\n"});
  }
  sources_.governor.set_drained(pool->name(), path[3], drained, [request, drained](const std::string& obstacle) {
    if (!obstacle.empty()) return request.answer({HTTP_SERVUNAVAIL, obstacle + '\n'});
    request.answer({HTTP_OK, drained ? "drained\n" : "undrained\n"});
  });
}

}  // namespace ketamux::admin
