#include "proxy/notices/news.h"

#include <doctest/doctest.h>

#include <random>

#include "proxy/notices/folding.h"

namespace ketamux::notices {
namespace {

constexpr Id kCache = 7;

std::string board_of(const News& news) { return Board::first_line(1) + news.rewrite({}, ""); }

// A few owners, past entries and drains, so that boards contradict each other.
std::string random_board(std::mt19937& random) {
  News news(kCache);
  for (int line = 0; line < 6; ++line) {
    const Id key = 1 + random() % 3;
    const Tick tick = 1 + random() % 5;
    switch (random() % 4) {
      case 0: news.put_notice(key, {.name = std::to_string(tick)}, tick, {}); break;
      case 1: news.end_notice(key, tick); break;
      case 2: news.put_past(key, {.of = Past::Of::debt}, tick, {}); break;
      default: news.put_drain(key, random() % 2 == 0, tick);
    }
  }
  return board_of(news);
}

std::string merged(const std::vector<std::string>& boards) {
  News news(kCache);
  for (const std::string& board : boards) REQUIRE(news.merge(Board::parse(board)));
  return board_of(news);
}

TEST_CASE("boards give the same news in any order, and however often they are read") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> boards{random_board(random), random_board(random), random_board(random)};
    const std::string expected = merged(boards);
    boards.push_back(boards[0]);
    std::ranges::shuffle(boards, random);
    CHECK(merged(boards) == expected);
  }
}

TEST_CASE("a board of format 1 is read as it was written") {
  const std::string text =
      "ketamux board 1 2a\n"
      "N b 10 7 0 0 {\"name\":\"old\",\"debts\":[42]}\n"
      "N b 11 7 0 0 {\"name\":\"new\",\"debts\":[42],\"field_of_a_later_release\":1}\n"
      "N c 11 8 0 0 {\"name\":\"of another cache\"}\n"
      "D 2a 12 7 0 0 1\n"
      "P 2a 13 7 0 0 {\"of\":1}\n"
      "F 2a 13 0 0 0 1f4 0 0 0 0 0 9 8\n";
  const Board board = Board::parse(text);
  News news(kCache);
  REQUIRE(news.merge(board));
  CHECK(board.identity == 42);
  REQUIRE(news.notices().size() == 1);
  CHECK(news.notices().at(11).name == "new");
  CHECK(news.notices().at(11).debts == Identities{42});
  CHECK(news.drains() == Identities{42});
  CHECK(news.past().at(42).of == Past::Of::debt);
  CHECK(read_floor(board.lines.back().payload).value_or(freshness::Floor()).cas == 500);

  const std::string tidy = news.rewrite(board, "");
  CHECK(tidy.find("old") == std::string::npos);
  CHECK(tidy.find("of another cache") != std::string::npos);
  CHECK(tidy.ends_with(board.lines.back().whole));
}

TEST_CASE("a board that cannot be read is told from one of a newer release") {
  CHECK(Board::parse("ketamux board 2 anything\n").condition == Board::Condition::newer);
  for (const char* text : {"", "hello\n", "ketamux board 1 0\n", "ketamux board 1 2a\nN 1 1 1 0 0 {}",
                           "ketamux board 1 2a\nN 1 x 1 0 0 {}\n", "ketamux board 1 2a\n\n",
                           "ketamux board 1 2a\nN 1 ffffffffffffffff 1 0 0 {}\n"}) {
    CAPTURE(text);
    CHECK(Board::parse(text).condition == Board::Condition::damaged);
  }
  for (const std::string& payload : {std::string("{\"rings\":1}"), std::string(100000, '[')})
    CHECK_FALSE(News(kCache).merge(Board::parse("ketamux board 1 2a\nN 1 1 7 0 0 " + payload + "\n")));
}

TEST_CASE("the past stays short, and every ring that has ended is covered by some entry") {
  News news(kCache);
  std::mt19937 random(1);
  std::vector<Ticked<Past>> ended;
  for (Tick tick = 1; tick < 100; ++tick) {
    Past past{.coverage = {{{.layout = 1 + random() % 12, .flipped = {tick / 4}}}}};
    if (random() % 2 == 0) past.coverage.rings.push_back({.layout = 1 + random() % 2});
    ended.push_back({past, tick});
    news.put_past(tick, past, tick, {});
    fold(news, {}, {}, {}, tick);
    CHECK(news.past().size() <= kMostPastRings + 1);
  }
  for (const Ticked<Past>& entry : ended) {
    const auto covers = [&](const auto& each) { return each.first == entry.tick || replaces(each.second, 0, entry); };
    CHECK(std::ranges::any_of(news.past(), covers));
  }
}

TEST_CASE("outages call for no renewal, and drains do") {
  News news(kCache);
  Ring in_use{.coverage = {{{.layout = 1}}}};
  for (Tick tick = 1; tick <= 8; ++tick) {
    news.put_past(tick, {.coverage = in_use.coverage}, tick, {});
    in_use.coverage.rings[0].flipped.push_back(tick);
  }
  CHECK(renewal_due(news, in_use, false) == 4);
  CHECK(renewal_due(news, in_use, true) == 0);
  in_use.coverage.rings[0].flipped.clear();
  CHECK(renewal_due(news, in_use, false) == 0);
}

TEST_CASE("the oldest rings are folded once every copier has renewed every server") {
  News news(kCache);
  for (Tick tick = 1; tick <= 7; ++tick) news.put_past(tick, {.coverage = {{{.layout = tick}}}}, tick, {});
  const auto entries_after = [&](Id owner, Id copier, const Renewed& renewed) {
    news.put_notice(owner, {.copier = copier, .renewed = {renewed}}, news.next_tick(0), {});
    fold(news, {}, {41, 42}, {}, 100);
    return news.past().size();
  };
  CHECK(entries_after(11, 1, {4, {41}}) == 7);
  CHECK(entries_after(12, 2, {4, {42}}) == 7);
  CHECK(entries_after(13, 1, {4, {42}}) == 7);
  CHECK(entries_after(14, 2, {3, {41}}) == 5);
}

TEST_CASE("a pool with no copier keeps the oldest rings from being folded early") {
  News news(kCache);
  for (Tick tick = 1; tick <= 7; ++tick) news.put_past(tick, {.coverage = {{{.layout = tick}}}}, tick, {});
  news.put_notice(11, {.copier = 1, .renewed = {{4, {41}}}}, 8, {});
  news.put_notice(12, {}, 9, {});
  fold(news, {}, {41}, {}, 100);
  CHECK(news.past().size() == 7);
  news.put_notice(12, {.is_stopped = true}, 10, {});
  fold(news, {}, {41}, {}, 100);
  CHECK(news.past().size() == 4);
}

}  // namespace
}  // namespace ketamux::notices
