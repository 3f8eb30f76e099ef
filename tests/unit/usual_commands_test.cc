// The quick parsers against the full ones, on commands and replies with a few bytes changed.
#include <doctest/doctest.h>

#include <random>
#include <tuple>

#include "proxy/protocol/command_parser.h"
#include "proxy/protocol/meta_reply.h"

namespace ketamux::protocol {
namespace {

constexpr int kRounds = 40'000;

std::string mutated(std::string text, std::mt19937& random) {
  using namespace std::string_view_literals;
  constexpr std::string_view kBytes = "  \r\n\0\t0019-+vfckqstOTFNb\xff"sv;
  for (auto changes = random() % 3; changes-- > 0 && !text.empty();) {
    const size_t at = random() % text.size();
    const auto kind = random() % 8;
    const size_t count = kind == 0 ? 1 + random() % 260 : 1;
    kind == 1 ? text.erase(at)
              : text.replace(at, random() % 2, kind == 2 ? 0 : count, kBytes[random() % kBytes.size()]);
  }
  return text;
}

auto fields_of(const Command& c) {
  return std::tuple(c.verb, c.effect, c.reading, c.quiet, c.oversized, c.time, c.key, c.line, c.body, c.echo, c.answer);
}

TEST_CASE("a usual command is read as the full parser reads it") {
  const std::vector<std::string> commands{"get some:key:of:usual:length\r\nget b\r\n",
                                          "set k 1 30 2\r\nab\r\n",
                                          "set k 2147483640 214748364 0\r\n\r\n",
                                          "ms key 3 F1 T20\r\nabc\r\n",
                                          "mg key v f t\r\n",
                                          "mg a:longer:key:than:sixteen s v k O123 c q\r\n"};
  std::mt19937 random(1);
  CommandParser quick;
  CommandParser full;
  int taken = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string input = mutated(commands[random() % commands.size()], random);
    Command command = kGet;
    size_t length = 0;
    if (const std::string_view key = key_of_usual_get(input); !key.empty()) {
      command.key = {key.data() - 1, key.size() + 1};
      length = length_of_get(key);
    } else {
      length = quick.parse_usual(input, 5, command);
    }
    if (length == 0) continue;
    ++taken;
    const ParsedCommand parsed = full.parse(input, {5, 4096});
    const bool is_same = parsed.status == ParsedCommand::Status::complete && parsed.length == length &&
                         fields_of(parsed.command) == fields_of(command);
    REQUIRE_MESSAGE(is_same, input);
  }
  CHECK(taken > kRounds / 3);
}

TEST_CASE("a usual hit is read as the full parser reads it") {
  std::mt19937 random(2);
  int taken = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string key = std::string(1 + random() % 40, 'k').replace(0, 1, "a");
    const std::string input =
        mutated("VALUE " + key + (random() % 2 == 0 ? " 0 2" : " 12 2 77") + "\r\nab\r\nEND\r\n", random);
    Reply reply;
    if (!parse_hit(input, " " + key, reply)) continue;
    ++taken;
    const ParsedReply parsed = parse_reply(input, key);
    const bool is_same = parsed.status == ParsedReply::Status::complete && parsed.reply.code == reply.code &&
                         parsed.reply.line == reply.line && parsed.reply.body == reply.body && parsed.reply.key == key;
    REQUIRE_MESSAGE(is_same, input);
  }
  CHECK(taken > kRounds / 3);
}

TEST_CASE("a meta line that only loses its tag is the one that would be written") {
  const std::vector<std::string> echoes{"", " f", " f t", " t f", " f Ox", " kkey f", " f c"};
  std::mt19937 random(3);
  int taken = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string input = mutated(random() % 2 == 0 ? "VA 1 f0 O0001" : "VA 1 f5 t-1 O0001", random) + "\r\nx\r\n";
    const ParsedReply parsed = parse_reply(input, "key");
    if (parsed.status != ParsedReply::Status::complete || parsed.reply.code != Code::va) continue;
    const std::string& echo = echoes[random() % echoes.size()];
    const std::string_view line = line_without_tag(parsed.reply, echo);
    if (line.empty()) continue;
    ++taken;
    Line written;
    write_meta_line(parsed.reply, echo, 0, written);
    REQUIRE_MESSAGE((written.view() == std::string(line) + "\r\n"), input);
  }
  CHECK(taken > 1000);
}

}  // namespace
}  // namespace ketamux::protocol
