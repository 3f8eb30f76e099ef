// The routes of the admin port. It runs on the control thread, so it never delays cache traffic.
#pragma once

#include "proxy/admin/figures_page.h"
#include "proxy/admin/guard.h"
#include "proxy/net/background_thread.h"

namespace ketamux::admin {

class AdminServer {
 public:
  // Reloads, and then calls back with the error, or with an empty text.
  using Reloader = std::function<void(std::function<void(const std::string& error)>)>;

  AdminServer(net::EventLoop& loop, Guard guard, Sources sources, Reloader reload);

  void listen_on(std::shared_ptr<net::ListeningSocket> socket) { http_.listen_on(std::move(socket)); }
  void set_tls(conf::TlsContextPtr tls) { http_.set_tls(std::move(tls)); }
  void set_guard(Guard guard) { guard_ = std::move(guard); }

 private:
  struct Route {
    bool changes;
    bool is_sensitive;
    std::function<void(const HttpRequest&)> serve;
  };

  void handle(const HttpRequest& request);
  std::optional<Route> route_for(const std::vector<std::string>& path);
  [[nodiscard]] Response readiness(const HttpRequest& request) const;
  [[nodiscard]] Response locate(const HttpRequest& request) const;
  void show_fleet(const HttpRequest& request);
  void drain(const HttpRequest& request, const std::vector<std::string>& path) const;

  Guard guard_;
  Sources sources_;
  Reloader reload_;
  HttpServer http_;
  net::BackgroundThread page_writer_;
  FiguresPage stats_;
  FiguresPage metrics_;
  SharedJob<SharedResponse> fleet_;
};

}  // namespace ketamux::admin
