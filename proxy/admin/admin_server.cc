#include "proxy/admin/admin_server.h"

#include <event2/buffer.h>
#include <event2/listener.h>

#include "proxy/admin/stats_document.h"

namespace ketamux::admin {
namespace {

constexpr ev_ssize_t kMostHeaderBytes = 16 << 10;
constexpr ev_ssize_t kMostBodyBytes = 16 << 10;
constexpr int kIdleSeconds = 10;

// Out of descriptors, the connection stays in the queue and would wake the loop without end.
void rest_after_error(evconnlistener* listener, void* /*http*/) {
  evconnlistener_disable(listener);
  const auto resume = [](evutil_socket_t, short, void* rested) {
    evconnlistener_enable(static_cast<evconnlistener*>(rested));
  };
  const timeval rest{0, 100'000};
  event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener, &rest);
}

}  // namespace

AdminServer::AdminServer(net::EventLoop& loop, std::shared_ptr<net::ListeningSocket> socket,
                         const stats::ProxyStats& stats, const net::MemoryBudget& memory, control::PoolController& pool)
    : socket_(std::move(socket)), stats_(stats), memory_(memory), pool_(pool), http_(evhttp_new(loop.base())) {
  evhttp_set_max_headers_size(http_.get(), kMostHeaderBytes);
  evhttp_set_max_body_size(http_.get(), kMostBodyBytes);
  evhttp_set_timeout(http_.get(), kIdleSeconds);
  const auto on_request = [](evhttp_request* request, void* self) { static_cast<AdminServer*>(self)->handle(request); };
  evhttp_set_gencb(http_.get(), on_request, this);
  evconnlistener* const listener =
      evconnlistener_new(loop.base(), nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, socket_->fd());
  evconnlistener_set_error_cb(listener, rest_after_error);
  evhttp_bind_listener(http_.get(), listener);
}

void AdminServer::handle(evhttp_request* request) {
  const char* const path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  const evhttp_cmd_type method = evhttp_request_get_command(request);
  evkeyvalq* const headers = evhttp_request_get_output_headers(request);
  Response response = get(path == nullptr ? "" : path);
  if (response.status != HTTP_NOTFOUND && method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
    response = {HTTP_BADMETHOD, "use GET\n"};
    evhttp_add_header(headers, "Allow", "GET, HEAD");
  }
  evhttp_add_header(headers, "Content-Type", response.type);
  evhttp_add_header(headers, "Cache-Control", "no-store");
  if (method != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(), response.body.size());
  }
  evhttp_send_reply(request, response.status, nullptr, nullptr);
}

AdminServer::Response AdminServer::get(std::string_view path) {
  if (path == "/stats") return {HTTP_OK, stats_document(stats_, memory_, pool_), "application/json"};
  if (path == "/healthz") return {HTTP_OK, "ok\n"};
  if (path == "/readyz")
    return pool_.is_ready() ? Response{HTTP_OK, "ready\n"} : Response{HTTP_SERVUNAVAIL, "no backend is up\n"};
  return {HTTP_NOTFOUND, "not found; try /stats, /healthz or /readyz\n"};
}

}  // namespace ketamux::admin
