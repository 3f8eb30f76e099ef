#include "proxy/backend/key_dump.h"

#include <fmt/core.h>

#include "conf/values.h"
#include "proxy/backend/exchange.h"
#include "proxy/net/tls_socket.h"

namespace ketamux::backend {
namespace {

using Kind = KeyDump::Outcome::Kind;

constexpr std::string_view kDumpCommand = "lru_crawler metadump hash\r\n";

KeyDump::Outcome broken_by(int error) {
  return {Kind::broken, error == net::Transfer::kEndOfStream ? "it closed the connection" : std::strerror(error)};
}

}  // namespace

base::Task<KeyDump::Outcome> KeyDump::run(net::Endpoint endpoint, Credentials credentials, net::Duration patience) {
  net::Dialed dialed = thread_.loop.dial(endpoint);
  if (!dialed.socket) co_return broken_by(dialed.error);
  std::unique_ptr<net::Socket> socket = std::move(dialed.socket);
  socket->reset_on_close();
  if (credentials.tls)
    socket = std::make_unique<net::TlsSocket>(
        thread_, std::move(socket), credentials.tls->connect(credentials.certified_name, endpoint.text()), nullptr);
  socket->set_handler(*this);
  login_ = credentials.login;
  output_ = kDumpCommand;
  for (net::Alarm silence(thread_.loop);;) {
    socket->watch(true, !output_.empty());
    silence.set(patience);
    co_await first_of(is_ready_, silence);
    if (!is_ready_.is_raised()) co_return Outcome{Kind::broken, "it has stopped answering"};
    is_ready_.lower();
    if (std::optional<Outcome> outcome = exchange(*socket)) co_return std::move(*outcome);
  }
}

std::optional<KeyDump::Outcome> KeyDump::exchange(net::Socket& socket) {
  if (!output_.empty()) {
    const iovec piece{output_.data(), output_.size()};
    const net::Transfer written = socket.write({&piece, 1});
    if (written.error != 0) return broken_by(written.error);
    output_.erase(0, written.bytes);
  }
  const net::Transfer got = socket.read(thread_.scratch);
  input_.append(thread_.scratch.data(), got.bytes);
  size_t start = 0;
  for (size_t end = 0; (end = input_.find('\n', start)) != std::string::npos; start = end + 1) {
    std::string_view line = std::string_view(input_).substr(start, std::min(end - start, protocol::kMaxLineBytes));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (std::optional<Outcome> outcome = take_line(line)) return outcome;
  }
  input_.erase(0, start);
  if (input_.size() > protocol::kMaxLineBytes) return Outcome{Kind::broken, "it sent a line that is too long"};
  return got.error != 0 ? std::optional(broken_by(got.error)) : std::nullopt;
}

std::optional<KeyDump::Outcome> KeyDump::take_line(std::string_view line) {
  if (line.starts_with(protocol::DumpLine::kStart)) {
    const protocol::DumpLine item(line);
    if (item.key().empty()) return Outcome{Kind::broken, "it sent " + conf::quote(line)};
    take_(item);
  } else if (line == kLoginWanted && login_) {
    const auto login = std::exchange(login_, nullptr);
    output_ = fmt::format("set login 0 0 {}\r\n{} {}\r\n", login->user.size() + 1 + login->password.size(), login->user,
                          login->password);
  } else if (line == "STORED") {
    output_ = kDumpCommand;
  } else if (line == "END") {
    return Outcome{Kind::whole};
  } else if (line.starts_with("BUSY") || line.starts_with("ERROR locked")) {
    return Outcome{Kind::busy, "its crawler is busy"};
  } else if (line != "OK") {  // which newer releases begin with
    const bool is_refusal = (line.find("ERROR") != std::string_view::npos || line.starts_with("BADCLASS")) &&
                            line.find("Too many") == std::string_view::npos;
    return Outcome{is_refusal ? Kind::refused : Kind::broken,
                   "it answers `lru_crawler metadump hash` with " + conf::quote(line)};
  }
  return std::nullopt;
}

}  // namespace ketamux::backend
