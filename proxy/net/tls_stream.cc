#include "proxy/net/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ketamux::net {
namespace {

constexpr size_t kRecordHeaderBytes = 5;

// Its first byte is its kind, and the second the major version.
bool looks_like_tls(std::string_view received) {
  return received[0] >= SSL3_RT_CHANGE_CIPHER_SPEC && received[0] <= SSL3_RT_APPLICATION_DATA &&
         (received.size() == 1 || received[1] == SSL3_VERSION_MAJOR);
}

size_t record_length(std::string_view received) {
  if (received.size() < kRecordHeaderBytes) return kRecordHeaderBytes;
  const size_t body = static_cast<uint8_t>(received[3]) << 8 | static_cast<uint8_t>(received[4]);
  return kRecordHeaderBytes + (body > SSL3_RT_MAX_ENCRYPTED_LENGTH ? 0 : body);  // OpenSSL refuses it by its header
}

// It is held both as it came and parsed, with its key.
size_t bytes_of(const X509* certificate) {
  return certificate == nullptr ? 0 : (size_t{4} << 10) + 4 * static_cast<size_t>(i2d_X509(certificate, nullptr));
}

// Only a server's chain starts with its own certificate.
size_t bytes_of_peers_certificates(const SSL* ssl) {
  size_t bytes = SSL_is_server(ssl) == 1 ? bytes_of(SSL_get0_peer_certificate(ssl)) : 0;
  const STACK_OF(X509)* const chain = SSL_get_peer_cert_chain(ssl);
  for (int i = 0; i < sk_X509_num(chain); ++i) bytes += bytes_of(sk_X509_value(chain, i));
  return bytes;
}

}  // namespace

TlsStream::TlsStream(security::Ssl ssl) : ssl_(std::move(ssl)) {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "ketamux");
    BIO_meth_set_read(made, give);
    BIO_meth_set_write(made, take);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  BIO* const bio = BIO_new(method);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

int TlsStream::give(BIO* bio, char* into, int room) {
  std::string_view& record = static_cast<TlsStream*>(BIO_get_data(bio))->record_;
  const size_t size = record.copy(into, room);
  record.remove_prefix(size);
  size == 0 ? BIO_set_retry_read(bio) : BIO_clear_retry_flags(bio);
  return size == 0 ? -1 : static_cast<int>(size);
}

int TlsStream::take(BIO* bio, const char* bytes, int size) {
  static_cast<TlsStream*>(BIO_get_data(bio))->output_.append(bytes, size);
  return size;
}

size_t TlsStream::bytes_missing(std::string_view received) {
  if (!received.empty() && !looks_like_tls(received)) return 0;
  return record_length(received) - std::min(record_length(received), received.size());
}

bool TlsStream::offer_record(std::string_view& received) {
  if (bytes_missing(received) != 0) return false;
  if (!looks_like_tls(received)) {
    trouble_ = security::kPlainText;
    return false;
  }
  record_ = received.substr(0, record_length(received));
  received.remove_prefix(record_.size());
  return true;
}

bool TlsStream::wants_record(int result) {
  const int outcome = SSL_get_error(ssl_.get(), result);
  if (outcome == SSL_ERROR_WANT_READ) return true;
  if (outcome == SSL_ERROR_ZERO_RETURN && is_established()) {
    has_heard_goodbye_ = true;
  } else {
    trouble_ = security::explain_failure(ssl_.get(), ERR_peek_error());
    may_start_afresh_ = security::TlsContext::give_up_resuming(ssl_.get(), ERR_peek_error());
  }
  ERR_clear_error();  // or the thread's next connection would take the error for its own
  return false;
}

void TlsStream::shake_hands(std::string_view& received) {
  for (int result = 0; (result = SSL_do_handshake(ssl_.get())) != 1;) {
    if (!wants_record(result) || !offer_record(received)) break;
  }
  bytes_of_certificates_ = bytes_of_peers_certificates(ssl_.get());
}

size_t TlsStream::decrypt(std::string_view& received, std::span<char> into) {
  size_t total = 0;
  while (total < into.size() && (has_plaintext() || offer_record(received))) {
    size_t size = 0;
    const int result = SSL_read_ex(ssl_.get(), into.data() + total, into.size() - total, &size);
    if (result != 1 && !wants_record(result)) break;
    total += size;
  }
  return total;
}

void TlsStream::encrypt(std::string_view plaintext) {
  const int result = SSL_write(ssl_.get(), plaintext.data(), static_cast<int>(plaintext.size()));
  if (result > 0) return;
  wants_record(result);
  if (trouble_.empty()) trouble_ = "it has left a message of TLS unfinished";
}

void TlsStream::say_goodbye() {
  if (trouble_.empty() && is_established() && SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

bool TlsStream::is_established() const { return SSL_is_init_finished(ssl_.get()) == 1; }
bool TlsStream::is_resumed() const { return SSL_session_reused(ssl_.get()) == 1; }
bool TlsStream::is_server() const { return SSL_is_server(ssl_.get()) == 1; }
bool TlsStream::has_plaintext() const { return SSL_pending(ssl_.get()) > 0; }

}  // namespace ketamux::net
