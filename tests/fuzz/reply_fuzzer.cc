// Any bytes from a backend, cut anywhere: each request ends exactly once, with a reply that can be its own, and in
// order unless it shares that reply.
#include <array>
#include <cstdlib>
#include <deque>

#include "proxy/backend/exchange.h"
#include "proxy/protocol/command_parser.h"
#include "proxy/protocol/meta_reply.h"

namespace {

using namespace ketamux;

constexpr std::array<std::string_view, 8> kCommands{"get a\r\n",         "get b\r\n",        "gat 1 a\r\n",
                                                    "mg a v k Ox c\r\n", "delete a\r\n",     "incr a 1\r\n",
                                                    "me YQpi b\r\n",     "ma YQ== b k v\r\n"};

void require(bool condition) {
  if (!condition) std::abort();
}

struct ScriptedSocket final : net::Socket {
  net::Transfer read(std::span<char> into) override {
    const size_t count = script.copy(into.data(), into.size());
    script.remove_prefix(count);
    return {count};
  }
  net::Transfer write(std::span<const iovec> pieces) override { return {pieces[0].iov_len}; }
  void end_writing() override {}
  void reset_on_close() override {}
  void set_handler(net::SocketHandler& /*handler*/) override {}
  void watch(bool /*reads*/, bool /*writes*/) override {}
  [[nodiscard]] std::string peer() const override { return ""; }
  [[nodiscard]] int descriptor() const override { return -1; }

  std::string_view script;
};

struct Checker final : Requester {
  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    require(can_answer(request.verb, reply.code) && reply.bytes().ends_with("\r\n"));
    require(reply.code != protocol::Code::value || reply.key == request.key());
    if (has_meta_flags(request.verb) && reply.code != protocol::Code::error) {
      protocol::Line line;
      write_meta_line(reply, request.echo(), 0, line);
      require(line.view().find('\n') == line.view().size() - 1);
    }
    on_failure(request, {});
  }
  void on_failure(Request& request, Failure /*failure*/) override {
    const auto found = std::ranges::find(requests, &request, &Request::Ptr::get);
    require(found != requests.end() && (found == requests.begin() || request.reading != protocol::Reading::particular));
    requests.erase(found);
  }

  std::deque<Request::Ptr> requests;
};

}  // namespace

// The first byte gives the size of each read and the server's version, the next six the requests, and the rest is what
// the backend sends.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kHeader = 7;
  if (size < kHeader) return 0;
  static base::MemoryBudget budget(1 << 20, 1);
  static std::array<char, 64 << 10> scratch;
  base::MemoryPool pool(budget);
  BackendCounters counters;
  Checker checker;
  backend::Exchange exchange(pool, counters);
  ScriptedSocket socket;
  net::Inbox input(pool, scratch);
  exchange.ask_for_version();
  exchange.write_to(socket, true);
  socket.script = data[0] % 2 == 0 ? "VERSION 1.6.18-ketamux\r\n" : "VERSION 1.6.12-ketamux\r\n";
  input.fill(socket, scratch.size());
  require(exchange.read_from(input, 0, {}));

  protocol::CommandParser parser;
  for (size_t i = 1; i < kHeader; ++i) {
    const protocol::Command command = parser.parse(kCommands[data[i] % 8], {64, 64}).command;
    const std::string_view key = command.key.substr(command.key.starts_with(' ') ? 1 : 0);
    Request& request = *checker.requests.emplace_back(Request::make(pool, command, HashedKey(key), checker));
    if (!request.writes()) request.floor = data[i] / 64;
    exchange.submit(request);
  }

  socket.script = {reinterpret_cast<const char*>(data) + kHeader, size - kHeader};
  exchange.write_to(socket, true);
  while (input.fill(socket, 1 + data[0]).bytes != 0 && exchange.read_from(input, 20'000, {})) input.park();
  input.clear();
  exchange.fail_all(Failure::bad_reply);
  require(checker.requests.empty() && pool.in_use() == 0);
  return 0;
}
