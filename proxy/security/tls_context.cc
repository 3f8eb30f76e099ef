#include "proxy/security/tls_context.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace ketamux::security {
namespace {

constexpr long kMostChainBytes = 32 << 10;
constexpr size_t kMostSessions = 8192;

using Certificate = std::shared_ptr<X509>;

[[noreturn]] void refuse(const PemFile& file, const std::string& why) {
  ERR_clear_error();
  throw std::runtime_error(fmt::format("{}: {}", file.label, why));
}

std::string reason_of(unsigned long error) {
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "an unknown error";
}

std::shared_ptr<BIO> reader_of(const PemFile& file) {
  return {BIO_new_mem_buf(file.text.data(), static_cast<int>(file.text.size())), BIO_free};
}

// Else OpenSSL would ask at the terminal.
int give_no_passphrase(char* /*into*/, int /*size*/, int /*is_writing*/, void* /*unused*/) { return -1; }

std::vector<Certificate> certificates_in(const PemFile& file) {
  const auto reader = reader_of(file);
  std::vector<Certificate> all;
  ERR_clear_error();
  while (X509* const next = PEM_read_bio_X509(reader.get(), nullptr, give_no_passphrase, nullptr))
    all.emplace_back(next, X509_free);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) refuse(file, "a certificate in it is damaged");
  if (all.empty()) refuse(file, "it holds no certificate in PEM form");
  ERR_clear_error();
  return all;
}

std::time_t expiry_of(const X509* certificate) {
  std::tm end{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end);
  return timegm(&end);
}

// A session that is resumed is not verified again. So its ticket says when the client's chain expires, and passes that
// on to the tickets that follow from it.
int note_expiry_in_ticket(SSL* ssl, void* /*unused*/) {
  const STACK_OF(X509)* const chain = SSL_session_reused(ssl) == 1 ? nullptr : SSL_get0_verified_chain(ssl);
  if (chain == nullptr) return 1;
  std::time_t first = std::numeric_limits<std::time_t>::max();
  for (int i = 0; i < sk_X509_num(chain); ++i) first = std::min(first, expiry_of(sk_X509_value(chain, i)));
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &first, sizeof first);
}

SSL_TICKET_RETURN judge_ticket(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*key_name*/, size_t /*size*/,
                               SSL_TICKET_STATUS status, void* /*unused*/) {
  if (status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW) return SSL_TICKET_RETURN_IGNORE_RENEW;
  void* noted = nullptr;
  size_t size = 0;
  SSL_SESSION_get0_ticket_appdata(session, &noted, &size);
  std::time_t expiry = std::numeric_limits<std::time_t>::max();
  if (size == sizeof expiry) std::memcpy(&expiry, noted, size);
  if (expiry <= std::time(nullptr)) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

bool is_client_with_certificate_for_servers(SSL* ssl) {
  X509* const own = SSL_get_certificate(ssl);
  return SSL_is_server(ssl) == 0 && own != nullptr && X509_check_purpose(own, X509_PURPOSE_SSL_CLIENT, 0) != 1;
}

}  // namespace

void FreeSsl::operator()(SSL* ssl) const { SSL_free(ssl); }

// The latest session with each server. They are copies, because OpenSSL spoils that of a connection which breaks.
class TlsContext::Sessions {
 public:
  // A session may come at any time in a connection's life.
  static void follow(const std::shared_ptr<Sessions>& self, SSL* ssl, const std::string& server) {
    const std::lock_guard lock(self->mutex_);
    const auto found = self->latest_.find(server);
    const bool offers = found != self->latest_.end() && found->second;
    SSL_set_ex_data(ssl, slot(), new Owner{self, server, offers});
    if (offers) SSL_set_session(ssl, copy_of(found->second.get()).get());
  }

  static int keep(SSL* ssl, SSL_SESSION* session) {
    const auto& [self, server, has_offered] = *static_cast<Owner*>(SSL_get_ex_data(ssl, slot()));
    const std::lock_guard lock(self->mutex_);
    if (self->latest_.size() == kMostSessions) self->latest_.clear();
    const auto [entry, is_new] = self->latest_.try_emplace(server);
    if (is_new || entry->second) entry->second = copy_of(session);
    return 0;
  }

  static bool give_up(SSL* ssl) {
    const auto* const owner = static_cast<Owner*>(SSL_get_ex_data(ssl, slot()));
    if (owner == nullptr || !owner->has_offered) return false;
    const std::lock_guard lock(owner->sessions->mutex_);
    owner->sessions->latest_[owner->server] = nullptr;
    return true;
  }

 private:
  struct Owner {
    std::shared_ptr<Sessions> sessions;
    std::string server;
    bool has_offered;
  };

  static std::shared_ptr<SSL_SESSION> copy_of(const SSL_SESSION* session) {
    return {SSL_SESSION_dup(session), SSL_SESSION_free};
  }
  static int slot() {
    static const int index = SSL_get_ex_new_index(
        0, nullptr, nullptr, nullptr,
        [](void*, void* owner, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<Owner*>(owner); });
    return index;
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<SSL_SESSION>> latest_;  // null for a server that resumes none
};

TlsContext::TlsContext(Side side, const Files& files) : sessions_(std::make_shared<Sessions>()) {
  // Its cleanup at exit would run while other threads may still use it.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  context_.reset(SSL_CTX_new(side == Side::server ? TLS_server_method() : TLS_client_method()), SSL_CTX_free);
  if (!context_) throw std::runtime_error("cannot set up TLS: " + reason_of(ERR_get_error()));
  SSL_CTX* const context = context_.get();
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_max_cert_list(context, kMostChainBytes);
  if (side == Side::server) {
    // Clients resume by a ticket, so that a session costs the proxy no memory.
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_session_ticket_cb(context, note_expiry_in_ticket, judge_ticket, nullptr);
    SSL_CTX_set_session_id_context(context, reinterpret_cast<const unsigned char*>("ketamux"), 7);
  } else {
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, Sessions::keep);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    if (!files.authorities) SSL_CTX_set_default_verify_paths(context);
  }
  if (files.authorities) trust(*files.authorities, side);
  if (files.chain) take_chain(*files.chain);
  if (files.key) take_key(*files.key);
}

// Each certificate in the file is trusted by itself, even one that is no root.
void TlsContext::trust(const PemFile& authorities, Side side) {
  X509_STORE* const store = SSL_CTX_get_cert_store(context_.get());
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const Certificate& each : certificates_in(authorities)) {
    X509_STORE_add_cert(store, each.get());
    if (side == Side::server) SSL_CTX_add_client_CA(context_.get(), each.get());
  }
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

void TlsContext::take_chain(const PemFile& chain) {
  const std::vector<Certificate> all = certificates_in(chain);
  for (const Certificate& each : all) {
    const std::time_t expiry = expiry_of(each.get());
    const bool is_own = each == all.front();
    // A peer may not need the others, as with an old root that is sent along.
    if (is_own && expiry <= std::time(nullptr)) {
      std::array<char, 32> date{};
      std::tm end{};
      std::strftime(date.data(), date.size(), "%F %R UTC", gmtime_r(&expiry, &end));
      refuse(chain, fmt::format("the certificate expired on {}", date.data()));
    }
    expiry_ = std::min(expiry, expiry_.value_or(expiry));
    const long outcome = is_own ? SSL_CTX_use_certificate(context_.get(), each.get())
                                : SSL_CTX_add1_chain_cert(context_.get(), each.get());
    if (outcome != 1) refuse(chain, "OpenSSL refuses a certificate in it: " + reason_of(ERR_peek_last_error()));
  }
}

void TlsContext::take_key(const PemFile& key) {
  const std::shared_ptr<EVP_PKEY> own(
      PEM_read_bio_PrivateKey(reader_of(key).get(), nullptr, give_no_passphrase, nullptr), EVP_PKEY_free);
  if (!own && key.text.find("ENCRYPTED") != std::string::npos)
    refuse(key, "the key has a passphrase; `openssl pkey` removes it");
  if (!own) refuse(key, "it holds no private key in PEM form");
  if (X509_check_private_key(SSL_CTX_get0_certificate(context_.get()), own.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context_.get(), own.get()) != 1)
    refuse(key, "the key does not match the certificate");
}

Ssl TlsContext::accept() const {
  Ssl ssl(SSL_new(context_.get()));
  SSL_set_accept_state(ssl.get());
  return ssl;
}

Ssl TlsContext::connect(const std::string& name, const std::string& endpoint) const {
  Ssl ssl(SSL_new(context_.get()));
  SSL_set_connect_state(ssl.get());
  X509_VERIFY_PARAM* const rules = SSL_get0_param(ssl.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(rules, name.c_str()) != 1) {
    const std::string host = name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0));
    // An empty name would turn the check off.
    X509_VERIFY_PARAM_set1_host(rules, host.empty() ? "?" : host.c_str(), 0);
    SSL_set_tlsext_host_name(ssl.get(), host.c_str());
  }
  ERR_clear_error();
  Sessions::follow(sessions_, ssl.get(), name + ' ' + endpoint);
  return ssl;
}

bool TlsContext::give_up_resuming(SSL* ssl, unsigned long error) {
  return ERR_GET_REASON(error) == SSL_R_TLSV1_ALERT_INTERNAL_ERROR && Sessions::give_up(ssl);
}

std::vector<std::string> names_of_peer(SSL* ssl) {
  constexpr size_t kMostNames = 8;
  constexpr int kLongestName = 300;
  std::vector<std::string> names;
  const auto add = [&names](const ASN1_STRING* name) {
    unsigned char* text = nullptr;
    const int size = ASN1_STRING_to_UTF8(&text, name);
    if (size > 0 && size <= kLongestName && names.size() < kMostNames) names.emplace_back(text, text + size);
    OPENSSL_free(text);
  };
  const X509* const certificate = SSL_get0_peer_certificate(ssl);
  if (certificate == nullptr) return names;
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  for (int i = -1; (i = X509_NAME_get_index_by_NID(subject, NID_commonName, i)) >= 0;)
    add(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, i)));
  const std::shared_ptr<GENERAL_NAMES> others(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(others.get()); ++i) {
    const GENERAL_NAME* const each = sk_GENERAL_NAME_value(others.get(), i);
    if (each->type == GEN_DNS || each->type == GEN_URI || each->type == GEN_EMAIL) add(each->d.ia5);
  }
  ERR_clear_error();
  return names;
}

std::string explain_failure(SSL* ssl, unsigned long error) {
  switch (const long verdict = SSL_get_verify_result(ssl)) {
    case X509_V_OK: break;
    case X509_V_ERR_HOSTNAME_MISMATCH:
      return fmt::format("its certificate has the wrong name: it is not for {}",
                         X509_VERIFY_PARAM_get0_host(SSL_get0_param(ssl), 0));
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return "its certificate has the wrong name: it is not for that IP address";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN: return "its certificate is from an unknown authority";
    default: return fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict));
  }
  switch (ERR_GET_REASON(error)) {
    case SSL_R_CERTIFICATE_VERIFY_FAILED: return "its certificate is from an unknown authority, or has the wrong name";
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_HTTP_REQUEST: return kPlainText;
    case SSL_R_UNSUPPORTED_PROTOCOL: return "it offers only a TLS that is too old";
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE: return "it showed no certificate";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED: return "it asks for a client certificate";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA: return "it takes the proxy's certificate for one of an unknown authority";
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
      return is_client_with_certificate_for_servers(ssl)
                 ? "it refuses the proxy's certificate, which is not good for clients (it lacks clientAuth)"
                 : "it refuses the proxy's certificate, or misses one";
    default: return reason_of(error);
  }
}

}  // namespace ketamux::security
