// The routes of the admin port. It runs on the control thread, so it never delays cache traffic.
#pragma once

#include "proxy/app/admin/guard.h"
#include "proxy/app/admin/key_streams.h"
#include "proxy/app/admin/shared_page.h"
#include "proxy/app/admin/tap_streams.h"
#include "proxy/app/admin/watch.h"
#include "proxy/net/background_thread.h"

namespace ketamux::admin {

class AdminServer {
 public:
  AdminServer(net::EventLoop& loop, Guard guard, Sources sources);

  void listen_on(std::shared_ptr<net::ListeningSocket> socket) { http_.listen_on(std::move(socket)); }
  void set_tls(conf::TlsContextPtr tls) { http_.set_tls(std::move(tls)); }
  void set_guard(Guard guard) { guard_ = std::move(guard); }
  [[nodiscard]] base::MemoryPool& memory() const { return sources_.pools.memory(); }

 private:
  struct Route {
    bool changes;
    bool is_sensitive;
    std::function<void(const HttpRequest&)> serve;
  };

  SharedPage figures_page(std::string (*format)(const Figures&), const char* content_type);
  void handle(const HttpRequest& request);
  std::optional<Route> route_for(const std::vector<std::string>& path);
  std::optional<Route> traffic_route_for(std::string_view name);
  [[nodiscard]] Response readiness(const HttpRequest& request) const;
  // Calls `serve` with the key that is asked about and its pool, which may be null; or else answers with the mistake.
  void with_key(const HttpRequest& request,
                const std::function<void(std::string, const control::PoolControl*)>& serve) const;
  base::Task<> explain(HttpRequest request, std::string key, const control::PoolControl* pool);
  [[nodiscard]] Response hot_keys(const HttpRequest& request) const;
  void reload(const HttpRequest& request);
  void purge(const HttpRequest& request);
  void note_change(const HttpRequest& request, std::string what) const;
  void show_fleet(const HttpRequest& request);
  void drain(const HttpRequest& request, const std::vector<std::string>& path) const;

  Guard guard_;
  Sources sources_;
  Watch watch_;
  HttpServer http_;
  net::BackgroundThread page_writer_;
  SharedPage stats_;
  SharedPage metrics_;
  SharedPage metrics_with_prefixes_;
  SharedPage fleet_;
  SharedPage clients_;
  TapStreams taps_;
  KeyStreams keys_{sources_.pools};
  size_t explanations_under_way_ = 0;
  base::TaskGroup explanations_;
};

}  // namespace ketamux::admin
