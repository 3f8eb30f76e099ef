#include "ring/continuum.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace ketamux::ring {
namespace {

uint32_t degrees(std::string_view key) { return static_cast<uint32_t>(std::stoul(std::string(key)) % 360); }

// Member i has one point, at positions[i].
Continuum circle_of(const std::vector<uint32_t>& positions) {
  std::vector<Point> points;
  for (uint32_t i = 0; i < positions.size(); ++i) points.push_back({positions[i], i});
  return {points, std::vector<uint32_t>(points.size(), 1), degrees, 360};
}

TEST_CASE("a key goes to the next point clockwise, and wraps round") {
  const std::vector<uint32_t> positions{74, 139, 220, 310, 340};
  const Continuum circle = circle_of(positions);
  CHECK(positions[circle.owner("1551")] == 139);
  CHECK(positions[circle.owner("1075")] == 74);
  CHECK(positions[circle.owner("220")] == 220);
  CHECK(positions[circle.owner("221")] == 310);
}

TEST_CASE("a new point takes keys only from the point after it") {
  const Continuum before = circle_of({90, 180, 270});
  const Continuum after = circle_of({90, 180, 270, 360});
  int moved = 0;
  for (int position = 0; position < 360; ++position) {
    const std::string key = std::to_string(position);
    if (before.owner(key) == after.owner(key)) continue;
    ++moved;
    CHECK(before.owner(key) == 0);
    CHECK(after.owner(key) == 3);
  }
  CHECK(moved == 89);
}

TEST_CASE("of two points at one position the earlier wins while it is live") {
  const Continuum circle = circle_of({200, 100, 100});
  CHECK(circle.owner("50") == 1);
  CHECK(circle.narrowed_to({true, false, true})->owner("50") == 2);
  CHECK(circle.narrowed_to({false, false, false})->owner("50") == kNobody);
}

TEST_CASE("the point table never names a wrong member, however the points crowd") {
  std::mt19937 random(1);
  for (const uint64_t circumference : {uint64_t{360}, uint64_t{1} << 15, Continuum::kFullCircle}) {
    for (const uint32_t members : {1, 3, 100, 4096}) {
      std::vector<Point> points(5000);
      for (Point& point : points) {
        point = {static_cast<uint32_t>(random() % (circumference >> random() % 3)),
                 static_cast<uint32_t>(random() % members)};
      }
      std::ranges::stable_sort(points, {}, &Point::position);
      const PointTable table(Circle(points, members, circumference), members);
      int settled = 0;
      for (const Point& near : points) {
        for (const uint64_t step : {uint64_t{0}, uint64_t{1}, circumference - 1, uint64_t{random()}}) {
          const auto position = static_cast<uint32_t>((near.position + step) % circumference);
          const auto next = std::ranges::lower_bound(points, position, {}, &Point::position);
          if (table.next_member(position) == kNobody) continue;
          REQUIRE(table.next_member(position) == (next == points.end() ? points.front() : *next).member);
          ++settled;
        }
      }
      CHECK((settled > 500 || circumference == 360));
    }
  }
}

TEST_CASE("weighted lookups and shares agree with a search of every point") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<uint32_t> weights(1 + random() % 5);
    std::vector<Point> points;
    for (uint32_t member = 0; member < weights.size(); ++member) {
      weights[member] = 1 + random() % 9;
      for (int i = 0; i < 3; ++i) points.push_back({static_cast<uint32_t>(random() % 360), member});
    }
    const Continuum circle(points, weights, degrees, 360);
    std::vector<double> owned(weights.size());
    for (uint32_t position = 0; position < 360; ++position) {
      const Point best = std::ranges::min(points, {}, [&](const Point& point) {
        const double distance = (point.position + 360 - position) % 360;
        return std::pair(distance / weights[point.member], distance);
      });
      REQUIRE(circle.owner(std::to_string(position)) == best.member);
      ++owned[best.member];
    }
    for (double& share : owned) share /= 360;
    REQUIRE(circle.shares() == owned);
  }
}

}  // namespace
}  // namespace ketamux::ring
