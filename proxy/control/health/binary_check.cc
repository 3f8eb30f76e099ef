#include "proxy/control/health/binary_check.h"

#include <endian.h>

#include "proxy/net/alarm.h"
#include "proxy/net/tls_socket.h"
#include "proxy/protocol/binary.h"

namespace ketamux::control {
namespace {

constexpr uint8_t kStatOpcode = 0x10;
constexpr uint8_t kQuitOpcode = 0x07;
constexpr size_t kLongestSettings = size_t{16} << 10;

std::string request_packet(uint8_t opcode, std::string_view key) {
  const protocol::Header header{.magic = protocol::kRequestMagic,
                                .opcode = opcode,
                                .key_bytes = htobe16(static_cast<uint16_t>(key.size())),
                                .body_bytes = htobe32(static_cast<uint32_t>(key.size()))};
  return std::string(protocol::bytes_of(header)).append(key);
}

// From the reply to a request for its settings.
std::optional<BinaryCheck::Finding> finding_in(std::string_view reply) {
  if (reply.size() < protocol::kHeaderBytes || reply[0] != '\x81') return std::nullopt;
  const auto status =
      static_cast<protocol::BinaryStatus>(be16toh(base::word_at<protocol::Header>(reply.data()).status));
  if (status == protocol::BinaryStatus::refused) {
    return {{Failure::unauthenticated,
             "it demands SASL, and so takes no text commands; start memcached with -Y in place of -S, and set "
             "backend_auth_file"}};
  }
  if (reply.find("binding_protocolbinary") == std::string_view::npos) return std::nullopt;
  return {{Failure::connect_failed, "it speaks only the binary protocol; start memcached without -B binary"}};
}

}  // namespace

base::Task<std::optional<BinaryCheck::Finding>> BinaryCheck::run(net::Endpoint endpoint,
                                                                 backend::Credentials credentials,
                                                                 net::Duration patience) {
  std::unique_ptr<net::Socket> socket = thread_.loop.dial(endpoint).socket;
  if (!socket) co_return std::nullopt;
  socket->reset_on_close();
  if (credentials.tls)
    socket = std::make_unique<net::TlsSocket>(
        thread_, std::move(socket), credentials.tls->connect(credentials.certified_name, endpoint.text()), nullptr);
  socket->set_handler(*this);
  output_ = request_packet(kStatOpcode, "settings") + request_packet(kQuitOpcode, "");
  net::Alarm deadline(thread_.loop, patience);
  do {
    is_ready_.lower();
    socket->watch(true, !output_.empty());
    co_await first_of(is_ready_, deadline);
  } while (!deadline.is_raised() && exchange(*socket));
  co_return finding_in(input_);
}

bool BinaryCheck::exchange(net::Socket& socket) {
  if (!output_.empty()) {
    const iovec piece{output_.data(), output_.size()};
    const net::Transfer written = socket.write({&piece, 1});
    if (written.error != 0) return false;
    output_.erase(0, written.bytes);
  }
  const net::Transfer got = socket.read(thread_.scratch);
  input_.append(thread_.scratch.data(), got.bytes);
  return got.error == 0 && input_.size() < kLongestSettings;
}

}  // namespace ketamux::control
