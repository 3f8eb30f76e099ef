#include "ring/ring.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ring/borrowed_continuum.h"
#include "ring/dialect.h"
#include "ring/full_rings.h"
#include "ring/label_rendezvous.h"
#include "ring/modula.h"
#include "ring/numbered.h"
#include "ring/points.h"
#include "ring/rendezvous.h"

namespace ketamux::ring {
namespace {

std::vector<size_t> number_zones(const std::vector<Member>& members) {
  std::map<std::string_view, size_t> first_in;
  std::vector<size_t> zones;
  zones.reserve(members.size());
  for (const Member& member : members) {
    zones.push_back(member.zone.empty() ? zones.size() : first_in.emplace(member.zone, zones.size()).first->second);
  }
  return zones;
}

}  // namespace

struct Ring::Cover {
  Ring full;
  LiveSet live;
  Rendezvous spares;
};

LiveSet all_but_spares(std::span<const Member> members) {
  LiveSet regular;
  for (const Member& member : members) regular.push_back(!member.is_spare);
  return regular;
}

size_t most_bytes_of(const Settings& settings, std::span<const Member> members) {
  constexpr size_t kForNativeMember = size_t{72} << 10;
  constexpr size_t kForOtherEntry = size_t{4} << 10;
  if (settings.style == Style::native && settings.distribution == Method::ketama)
    return members.size() * kForNativeMember;
  size_t entries = members.size();
  for (const Member& member : members) entries += member.aliases.size();
  return entries * kForOtherEntry;
}

Ring::Ring(const Settings& settings, const std::vector<Member>& members, const Ring* newer)
    : settings_(settings), roll_(std::make_shared<Roll>(Roll{members, number_zones(members)})) {
  if (newer != nullptr && borrow_from(*newer)) return;
  FullRings& existing = FullRings::of_process();
  const LiveSet live = all_but_spares(members);
  distribution_ = existing.find(settings, members);
  distribution_ ? note_distribution(live) : distribute(live);
  existing.add(settings, {roll_, &roll_->members}, distribution_);
}

Ring Ring::rebuilt_with(const LiveSet& live) const {
  Ring rebuilt = *this;
  const std::vector<Member>& members = roll_->members;
  LiveSet regular(live.size());
  LiveSet spares(live.size());
  for (size_t i = 0; i < live.size(); ++i) (members[i].is_spare ? spares : regular)[i] = live[i];
  rebuilt.distribute(regular);
  if (regular == live) return rebuilt;
  rebuilt.cover_ = std::make_shared<Cover>(Cover{*this, live, Rendezvous(members, spares)});
  rebuilt.by_native_position_ = nullptr;
  rebuilt.copies_ = std::min<size_t>(copies_, std::ranges::count(live, true));  // a spare only stands in for a home
  return rebuilt;
}

Ring Ring::borrowing_from(const Ring& newer) const {
  Ring borrower = *this;
  // It must not keep an earlier lender's circle alive, which bytes() leaves out.
  return borrower.borrow_from(newer) || !borrows_ ? borrower : Ring(settings_, roll_->members);
}

bool Ring::borrow_from(const Ring& newer) {
  if (!is_native_ketama() || !newer.is_native_ketama() || newer.borrows_) return false;
  const auto& lender = static_cast<const Continuum&>(*newer.distribution_);
  auto borrowed = BorrowedContinuum::make(roll_->members, lender, newer.roll_->members);
  if (!borrowed) return false;
  distribution_ = std::move(borrowed);
  by_native_position_ = nullptr;
  borrows_ = true;
  distribute(all_but_spares(roll_->members));
  return true;
}

size_t Ring::bytes() const { return heap_of(roll_->members) + heap_of(roll_->zones) + distribution_->bytes(); }

void Ring::distribute(const LiveSet& live) {
  const std::vector<Member>& members = roll_->members;
  const bool is_native = settings_.style == Style::native;
  if (settings_.style == Style::mcrouter) {
    distribution_ = std::make_shared<Numbered>(settings_, members, live);
  } else if (settings_.distribution == Method::modula) {
    distribution_ = std::make_shared<Modula>(settings_, members, live);
  } else if (settings_.distribution == Method::rendezvous && is_native) {
    distribution_ = std::make_shared<Rendezvous>(members, live);
  } else if (settings_.distribution == Method::rendezvous) {
    distribution_ = std::make_shared<LabelRendezvous>(members, live);
  } else if (borrows_) {
    distribution_ = static_cast<const BorrowedContinuum&>(*distribution_).narrowed_to(live);
  } else if (distribution_ && keeps_places_on_failure(settings_)) {
    distribution_ = static_cast<const Continuum&>(*distribution_).narrowed_to(live);
  } else {
    distribution_ =
        is_native ? native_continuum(members)->narrowed_to(live) : foreign_continuum(settings_, members, live);
  }
  note_distribution(live);
}

void Ring::note_distribution(const LiveSet& live) {
  const std::vector<Member>& members = roll_->members;
  if (is_native_ketama() && !borrows_ && !settings_.hash_tag)
    by_native_position_ = static_cast<const Continuum*>(distribution_.get());
  std::set<size_t> zones;
  for (size_t i = 0; i < members.size(); ++i) {
    if (live[i]) zones.insert(roll_->zones[i]);
  }
  live_zones_ = zones.size();
  copies_ = std::min<size_t>(settings_.replicas, std::ranges::count(live, true));
}

[[gnu::flatten]] Owners Ring::owners(HashedKey key) const {
  Owners owners = cover_ ? homes_and_spares(key) : Owners();
  const auto is_eligible = [&](size_t member) {
    if (owners.size() >= live_zones_) return !owners.contains(member);
    return std::ranges::none_of(owners, [&](size_t owner) { return roll_->zones[owner] == roll_->zones[member]; });
  };
  const auto next_owner = [&] {
    if (owners.empty()) return owner(key);
    return by_native_position_ != nullptr ? by_native_position_->owner_among_at(key.hash, is_eligible)
                                          : distribution_->owner_among(hashed_part(key.text), is_eligible);
  };
  while (owners.size() < copies_) {
    const size_t next = next_owner();
    if (next == kNobody) break;  // the rest are too light to have a point
    owners.push_back(next);
  }
  return owners;
}

// The homes that are left come first, since they have the item.
[[gnu::noinline]] Owners Ring::homes_and_spares(HashedKey key) const {
  const Owners homes = cover_->full.owners(key);
  Owners owners;
  for (const size_t home : homes) {
    if (cover_->live[home]) owners.push_back(home);
  }
  while (owners.size() < homes.size()) {
    const size_t spare =
        cover_->spares.owner_among(hashed_part(key.text), [&](size_t each) { return !owners.contains(each); });
    if (spare == kNobody) break;
    owners.push_back(spare);
  }
  return owners;
}

[[gnu::noinline]] size_t Ring::owner_with_spares(std::string_view key) const {
  return homes_and_spares(HashedKey(key))[0];
}

// A spare's is the part of the keys whose first home it stands in for.
std::vector<double> Ring::shares() const {
  if (!cover_) return distribution_->shares();
  std::vector<double> shares = cover_->full.shares();
  double lost = 0;
  for (size_t i = 0; i < shares.size(); ++i) lost += cover_->live[i] ? 0 : std::exchange(shares[i], 0);
  const std::vector<double> parts = cover_->spares.shares();
  for (size_t i = 0; i < shares.size(); ++i) shares[i] += lost * parts[i];
  return shares;
}

}  // namespace ketamux::ring
