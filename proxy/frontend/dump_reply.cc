#include "proxy/frontend/dump_reply.h"

#include <fmt/core.h>

#include "proxy/net/alarm.h"
#include "proxy/protocol/keys.h"

namespace ketamux::frontend {
namespace {

constexpr size_t kMostUnreadBytes = size_t{16} << 10;
// A pool serves only a few listings at a time.
constexpr auto kLongestStall = std::chrono::seconds(60);

// Empty for all. Nothing if the text is neither that nor a list such as 1,5.
std::optional<std::set<uint64_t>> slab_classes_in(std::string_view text) {
  constexpr uint64_t kMostClasses = 64;
  std::set<uint64_t> classes;
  if (text == "all" || text == "hash") return classes;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(',');
    const uint64_t number = protocol::parse_digits(text.substr(0, end)).value_or(0);
    if (number == 0 || number >= kMostClasses) return std::nullopt;
    classes.insert(number);
  }
  return classes;
}

void add_mg_line(std::string_view prefix, const protocol::DumpLine& item, std::string& bytes) {
  protocol::Line line;
  bytes.append(protocol::start_meta("mg", std::string(prefix).append(item.key()), line).view()).append(protocol::kCrlf);
}

void add_dump_line(std::string_view prefix, const protocol::DumpLine& item, std::string& bytes) {
  bytes += protocol::DumpLine::kStart;
  for (const unsigned char each : prefix)
    bytes += std::isalnum(each) != 0 ? std::string(1, static_cast<char>(each)) : fmt::format("%{:02X}", each);
  bytes.append(item.text().substr(protocol::DumpLine::kStart.size())).push_back('\n');
}

}  // namespace

[[gnu::noinline]] DumpReply::DumpReply(Context& context, Pipeline& pipeline, const protocol::Command& command)
    : context_(context), pipeline_(pipeline), has_room_(context.thread.loop) {
  std::optional<std::set<uint64_t>> classes = slab_classes_in(command.key);
  classes ? task_.start(run(std::move(*classes), command.line == protocol::kMgdump))
          : send("BADCLASS invalid class id\r\n");
}

base::Task<> DumpReply::run(std::set<uint64_t> classes, bool is_mgdump) {
  const auto listing =
      context_.router.list_keys(pipeline_.listener(), pipeline_.gate(), [&classes](const protocol::DumpLine& line) {
        return classes.empty() || classes.contains(protocol::parse_digits(line.field(" cls=")).value_or(0));
      });
  for (;;) {
    const std::vector<std::string> lines = co_await listing->next();
    if (lines.empty()) break;
    std::string bytes;
    for (const std::string& line : lines) {
      const protocol::DumpLine item(line);
      if (pipeline_.gate() != nullptr && !pipeline_.gate()->may_list(listing->pool_name(), item.key())) continue;
      (is_mgdump ? add_mg_line : add_dump_line)(listing->prefix_for(item.key()), item, bytes);
    }
    send(bytes);
    for (net::Alarm stall(context_.thread.loop, kLongestStall);
         pipeline_.replies().output().size() > kMostUnreadBytes;) {
      co_await first_of(has_room_, stall);
      has_failed_ = stall.is_raised();
      if (has_failed_) co_return send("SERVER_ERROR the list was not read in time\r\n");
    }
  }
  has_failed_ = !listing->error().empty();
  send(has_failed_ ? fmt::format("SERVER_ERROR {}\r\n", listing->error()) : is_mgdump ? "EN\r\n" : "END\r\n");
}

void DumpReply::send(std::string_view bytes) {
  pipeline_.replies().output().append(bytes);
  context_.thread.loop.flush_later(pipeline_.client());
}

}  // namespace ketamux::frontend
