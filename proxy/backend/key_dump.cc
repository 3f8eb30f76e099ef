#include "proxy/backend/key_dump.h"

#include <fmt/core.h>

#include "conf/values.h"
#include "proxy/backend/exchange.h"
#include "proxy/net/tls_socket.h"

namespace ketamux::backend {
namespace {

using Kind = KeyDump::Outcome::Kind;

constexpr std::string_view kDumpCommand = "lru_crawler metadump hash\r\n";
constexpr auto kLongestPause = std::chrono::milliseconds(900);
constexpr size_t kBacklogBytes = size_t{64} << 10;

KeyDump::Outcome broken_by(int error) {
  return {Kind::broken, error == net::Transfer::kEndOfStream ? "it closed the connection" : std::strerror(error)};
}

// Reads a dump that nobody wants any more to its end. Only its last line ends in CRLF.
class Discarder final : private net::SocketHandler {
 public:
  Discarder(net::ThreadContext& thread, std::unique_ptr<net::Socket> socket)
      : thread_(thread), socket_(std::move(socket)) {
    socket_->set_handler(*this);
    socket_->watch(true, false);
  }

 private:
  void on_writable() override {}
  void on_readable() override {
    const net::Transfer got = socket_->read(thread_.scratch);
    if (got.error == 0 && std::string_view(thread_.scratch.data(), got.bytes).find('\r') == std::string_view::npos)
      return;
    socket_->watch(false, false);
    end_ = thread_.loop.make_timer([this] { socket_.reset(); });
    end_->start({});
  }

  net::ThreadContext& thread_;
  std::unique_ptr<net::Socket> socket_;
  std::unique_ptr<net::Timer> end_;
};

}  // namespace

KeyDump::~KeyDump() {
  constexpr size_t kMostOrphans = 32;
  if (!socket_ || !output_.empty() || has_server_ended_ || !version_ || version_->survives_closed_dump()) return;
  if (thread_.orphans.size() == kMostOrphans) thread_.orphans.erase(thread_.orphans.begin());
  thread_.orphans.push_back(std::make_shared<Discarder>(thread_, std::move(socket_)));
}

base::Task<KeyDump::Outcome> KeyDump::run(net::Endpoint endpoint, Credentials credentials, net::Duration patience) {
  net::Dialed dialed = thread_.loop.dial(endpoint);
  if (!dialed.socket) co_return broken_by(dialed.error);
  socket_ = std::move(dialed.socket);
  socket_->reset_on_close();
  if (credentials.tls)
    socket_ = std::make_unique<net::TlsSocket>(
        thread_, std::move(socket_), credentials.tls->connect(credentials.certified_name, endpoint.text()), nullptr);
  socket_->set_handler(*this);
  login_ = credentials.login;
  output_ = kDumpCommand;
  for (net::Alarm silence(thread_.loop);;) {
    socket_->watch(true, !output_.empty());
    silence.set(patience);
    co_await first_of(is_ready_, silence);
    if (!is_ready_.is_raised()) co_return Outcome{Kind::broken, "it has stopped answering"};
    is_ready_.lower();
    if (std::optional<Outcome> outcome = exchange(*socket_)) co_return std::move(*outcome);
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
  has_server_ended_ = got.error != 0 || std::memchr(thread_.scratch.data(), '\r', got.bytes) != nullptr;
  // Before 1.6.44, a server that has waited a second for its reader may garble the rest.
  const net::Time now = thread_.loop.now();
  if (now - std::exchange(read_at_, now).value_or(now) > kLongestPause && got.bytes >= kBacklogBytes)
    return Outcome{Kind::broken, "this proxy was too slow in reading them"};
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
