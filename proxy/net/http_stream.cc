#include "proxy/net/http_stream.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ketamux::net {

// It must own its descriptor. Closed by evhttp while still watched, the number's next user would never be polled.
bufferevent* make_http_stream(EventLoop& loop, security::Ssl ssl) {
  if (!ssl) return bufferevent_socket_new(loop.base(), -1, BEV_OPT_CLOSE_ON_FREE);
  SSL_set_options(ssl.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP knows the length of its messages
  const auto state = SSL_is_server(ssl.get()) == 1 ? BUFFEREVENT_SSL_ACCEPTING : BUFFEREVENT_SSL_CONNECTING;
  return bufferevent_openssl_socket_new(loop.base(), -1, ssl.release(), state, BEV_OPT_CLOSE_ON_FREE);
}

// libevent keeps a few codes, among which are those of SSL_get_error().
std::string tls_trouble_of(bufferevent* stream) {
  SSL* const ssl = bufferevent_openssl_get_ssl(stream);
  std::string trouble;
  for (unsigned long error = 0; ssl != nullptr && (error = bufferevent_get_openssl_error(stream)) != 0;) {
    if (ERR_GET_LIB(error) == ERR_LIB_SSL) trouble = security::explain_failure(ssl, error);
  }
  return trouble;
}

}  // namespace ketamux::net
