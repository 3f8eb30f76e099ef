// The TLS of one connection, from bytes in memory to bytes in memory. No I/O, so any one thread may run it.
#pragma once

#include <span>
#include <string>

#include "proxy/security/tls_context.h"

struct bio_st;

namespace ketamux::net {

class TlsStream {
 public:
  // TLS sends its bytes in *records*, each of which can be read only when all of it has come.
  static constexpr size_t kRecordBytes = size_t{16} << 10;
  // About what OpenSSL holds for a connection at rest, and at most during its handshake, without certificates.
  static constexpr size_t kBytesAtRest = size_t{20} << 10;
  static constexpr size_t kBytesInHandshake = size_t{80} << 10;

  explicit TlsStream(security::Ssl ssl);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  // How many more bytes the first record needs. It is 0 too for what is no TLS, so that this is refused at once.
  static size_t bytes_missing(std::string_view received);

  // These two take whole records from the front of `received`. So OpenSSL keeps no buffer for a part of one.
  void shake_hands(std::string_view& received);
  size_t decrypt(std::string_view& received, std::span<char> into);
  // Adds one record to the output.
  void encrypt(std::string_view plaintext);
  void say_goodbye();

  // For the peer. Its sender takes from the front.
  std::string& output() { return output_; }
  [[nodiscard]] bool is_established() const;
  [[nodiscard]] bool is_resumed() const;
  [[nodiscard]] bool is_server() const;
  [[nodiscard]] std::vector<std::string> names_of_peer() const { return security::names_of_peer(ssl_.get()); }
  // About what OpenSSL holds of the peer's, for as long as the connection lasts.
  [[nodiscard]] size_t bytes_of_certificates() const { return bytes_of_certificates_; }
  // Decrypted, and too much for the last `into`.
  [[nodiscard]] bool has_plaintext() const;
  [[nodiscard]] bool has_heard_goodbye() const { return has_heard_goodbye_; }
  [[nodiscard]] bool may_start_afresh() const { return may_start_afresh_; }
  // Why it has failed, as a sentence about the peer. Empty if it has not.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  static int give(bio_st* bio, char* into, int room);
  static int take(bio_st* bio, const char* bytes, int size);
  bool offer_record(std::string_view& received);
  // Of a call that has not succeeded. True if it only needs another record.
  bool wants_record(int result);

  security::Ssl ssl_;
  std::string_view record_;  // what OpenSSL has yet to take of it
  std::string output_;
  std::string trouble_;
  size_t bytes_of_certificates_ = 0;
  bool has_heard_goodbye_ = false;
  bool may_start_afresh_ = false;
};

}  // namespace ketamux::net
