// The certificates and rules of one end of TLS connections. It never changes, so all threads may share it.
#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>

struct ssl_ctx_st;
struct ssl_st;

namespace ketamux::security {

struct PemFile {
  std::string label;  // for messages
  std::string text;
};

struct FreeSsl {
  void operator()(ssl_st* ssl) const;
};
using Ssl = std::unique_ptr<ssl_st, FreeSsl>;

class TlsContext {
 public:
  enum class Side : uint8_t { server, client };
  // With no `authorities`, a client trusts those of the system, and a server asks for no certificate.
  struct Files {
    std::optional<PemFile> authorities;
    std::optional<PemFile> chain;
    std::optional<PemFile> key;
  };

  // Throws std::runtime_error, which names the file and what is wrong with it.
  TlsContext(Side side, const Files& files);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  [[nodiscard]] Ssl accept() const;
  // The server's certificate must be for `name`, a host name or an IP address. The last session with that name at
  // `endpoint` is resumed.
  [[nodiscard]] Ssl connect(const std::string& name, const std::string& endpoint) const;
  // For a connection that has failed with `error`. True if that was for its offer of a session, which that server then
  // gets no more. memcached fails so if it asks for a certificate and has no `ssl_session_cache`.
  static bool give_up_resuming(ssl_st* ssl, unsigned long error);
  // When the first certificate of its own chain runs out, if it has one.
  [[nodiscard]] std::optional<std::time_t> expiry() const { return expiry_; }

 private:
  class Sessions;

  void trust(const PemFile& authorities, Side side);
  void take_chain(const PemFile& chain);
  void take_key(const PemFile& key);

  std::shared_ptr<ssl_ctx_st> context_;
  std::shared_ptr<Sessions> sessions_;
  std::optional<std::time_t> expiry_;
};

// Why a connection failed, as a sentence about the peer. `error` is from OpenSSL's queue.
std::string explain_failure(ssl_st* ssl, unsigned long error);
constexpr const char* kPlainText = "it sent plain text, not TLS";
// Its certificate's common name, and then the alternative names that are text. At most eight.
std::vector<std::string> names_of_peer(ssl_st* ssl);

}  // namespace ketamux::security
