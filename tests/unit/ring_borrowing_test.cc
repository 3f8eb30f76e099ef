// A layout that borrows its points places every key as the ordinary one does, in far less memory.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "ring/borrowed_continuum.h"
#include "ring/layout.h"
#include "ring/points.h"

namespace ketamux::ring {
namespace {

std::vector<Member> numbered_members(size_t first, size_t count) {
  std::vector<Member> members(count);
  for (Member& member : members) member.name = "node-" + std::to_string(first++);
  return members;
}

// Members with one label have all their points in common, so ties are frequent.
Layout random_layout(std::mt19937& random) {
  std::vector<Member> members = numbered_members(0, 7);
  std::ranges::shuffle(members, random);
  members.resize(1 + random() % 6);
  for (Member& member : members) {
    if (random() % 2 == 0) member.weight = 1 + random() % 4;
    if (random() % 3 == 0) member.label = "node-" + std::to_string(random() % 2);
    if (random() % 3 == 0) member.zone = "east";
  }
  Settings settings{.distribution = static_cast<Method>(random() % 5 == 0 ? random() % 3 : 0)};
  settings.replicas = 1 + random() % 3;
  if (random() % 4 == 0) settings.hash_tag = HashTag{'{', '}'};
  return {settings, members};
}

void require_same_places(const Ring& ring, const Ring& ordinary, size_t members) {
  for (size_t i = 0; i < 400; ++i) {
    const std::string key = "{" + std::to_string(i) + "}:name";
    REQUIRE(ring.owner(key) == ordinary.owner(key));
    REQUIRE(std::ranges::equal(ring.owners(key), ordinary.owners(key)));
    REQUIRE(ring.is_an_owner(key, i % members) == ordinary.is_an_owner(key, i % members));
  }
}

TEST_CASE("a layout places keys as before, through a chain of lenders and with any members out") {
  std::mt19937 random(1);
  for (int round = 0; round < 25; ++round) {
    const Layout ordinary = random_layout(random);
    Layout borrower = ordinary;
    for (int reload = 0; reload < 3; ++reload) {
      borrower = borrower.borrowing_from(random_layout(random));
      require_same_places(borrower.ring, ordinary.ring, ordinary.members.size());
      LiveSet live;
      while (live.size() < ordinary.members.size()) live.push_back(random() % 3 != 0);
      require_same_places(borrower.ring.rebuilt_with(live), ordinary.ring.rebuilt_with(live), live.size());
    }
  }
}

TEST_CASE("a borrower has the same arcs, so every position has the same owner") {
  std::mt19937 random(2);
  for (int round = 0; round < 5; ++round) {
    const Layout ordinary = random_layout(random);
    const Layout borrower = ordinary.borrowing_from(random_layout(random));
    CHECK(std::ranges::equal(borrower.ring.arcs(), ordinary.ring.arcs(),
                             [](Arc a, Arc b) { return a.end == b.end && a.member == b.member; }));
    CHECK(borrower.ring.shares() == ordinary.ring.shares());
  }
}

TEST_CASE("a borrower holds points only for the members that have left") {
  const Layout first({}, numbered_members(0, 20));
  const Layout borrower = first.borrowing_from({{}, numbered_members(1, 20)});
  CHECK(first.bytes() > 1'200'000);
  CHECK(borrower.bytes() < first.bytes() / 20);
  CHECK(borrower.borrowing_from({{}, numbered_members(2, 20)}).bytes() < first.bytes() / 10);
  CHECK(borrower.borrowing_from(first).bytes() < 10'000);
  CHECK(borrower.borrowing_from({{}, numbered_members(20, 2)}).bytes() == first.bytes());
}

TEST_CASE("equal rings share their points, for as long as any of them lasts") {
  auto first = std::make_unique<Ring>(Settings(), numbered_members(0, 3));
  const Ring second({}, numbered_members(0, 3));
  CHECK(second.storage() == first->storage());
  first.reset();
  CHECK(Ring({}, numbered_members(0, 3)).storage() == second.storage());
  CHECK(Ring({}, numbered_members(1, 3)).storage() != second.storage());
  CHECK(Ring({.distribution = Method::modula}, numbered_members(0, 3)).storage() != second.storage());
}

TEST_CASE("no ring takes more than is set aside for it") {
  for (const Settings& settings :
       {Settings(), Settings{.distribution = Method::modula}, Settings{.style = Style::twemproxy, .hash = Hash::md5}}) {
    for (const size_t count : {1, 5, 17}) {
      const std::vector<Member> members = numbered_members(0, count);
      CHECK(Ring(settings, members).bytes() <= most_bytes_of(settings, members));
    }
  }
}

TEST_CASE("a borrower outlives its lender") {
  const std::vector<Member> members = numbered_members(0, 2);
  auto lender = native_continuum(members);
  const std::weak_ptr<const Circle> circle = lender->circle();
  auto borrower = BorrowedContinuum::make(members, *lender, members);
  lender.reset();
  CHECK(circle.use_count() == 1);
  borrower.reset();
  CHECK(circle.expired());
}

}  // namespace
}  // namespace ketamux::ring
