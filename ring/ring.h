// A pool's placement: settings and members in, the owners of each key out.
#pragma once

#include <memory>
#include <vector>

#include "ring/continuum.h"
#include "ring/few.h"
#include "ring/hashed_key.h"
#include "ring/settings.h"

namespace ketamux::ring {

constexpr size_t kMostReplicas = 8;
using Owners = Few<size_t, kMostReplicas>;

// Every member but the spares: those that are live on a *full* ring.
LiveSet all_but_spares(std::span<const Member> members);

// The most memory that a full ring takes, which is while it is built.
size_t most_bytes_of(const Settings& settings, std::span<const Member> members);

// Immutable and cheap to copy. Equal full rings share their points.
class Ring {
 public:
  // It borrows from `newer` if it can: see Layout.
  Ring(const Settings& settings, const std::vector<Member>& members, const Ring* newer = nullptr);

  // An index into the members, or kNobody.
  [[nodiscard]] size_t owner(std::string_view key) const {
    return cover_ ? owner_with_spares(key) : distribution_->owner(hashed_part(key));
  }
  [[nodiscard]] size_t owner(HashedKey key) const {
    return by_native_position_ != nullptr ? by_native_position_->owner_at(key.hash) : owner(key.text);
  }
  // Starts to load what a lookup of the key will read. Only a native ring is too large for the processor's cache.
  void prefetch(HashedKey key) const {
    if (by_native_position_ != nullptr) by_native_position_->prefetch(key.hash);
  }
  // The owner, and then the other members that hold a copy.
  [[nodiscard]] Owners owners(std::string_view key) const { return owners(HashedKey(key)); }
  [[nodiscard]] Owners owners(HashedKey key) const;
  [[nodiscard]] bool is_an_owner(std::string_view key, size_t member) const {
    return copies_ == 1 ? owner(key) == member : owners(key).contains(member);
  }
  // Of the first copies.
  [[nodiscard]] std::vector<double> shares() const;
  [[nodiscard]] std::vector<Arc> arcs() const { return cover_ ? std::vector<Arc>() : distribution_->arcs(); }

  // Of a full ring: the ring of the live members, with owners numbered as before. Live spares share the keys of the
  // members that are not live, and no other key moves then.
  [[nodiscard]] Ring rebuilt_with(const LiveSet& live) const;
  // Of two full rings: see Layout.
  [[nodiscard]] Ring borrowing_from(const Ring& newer) const;
  [[nodiscard]] size_t bytes() const;
  // The same for rings whose bytes() are shared.
  [[nodiscard]] const void* storage() const { return distribution_.get(); }

 private:
  struct Cover;
  struct Roll {
    std::vector<Member> members;
    std::vector<size_t> zones;  // a number for each; a member with no zone has one to itself
  };

  [[nodiscard]] std::string_view hashed_part(std::string_view key) const {
    if (settings_.style == Style::mcrouter) key = key.substr(0, key.find("|#|"));  // its hash stop
    return settings_.hash_tag ? settings_.hash_tag->hashed_part(key) : key;
  }
  [[nodiscard]] bool is_native_ketama() const {
    return settings_.style == Style::native && settings_.distribution == Method::ketama;
  }
  bool borrow_from(const Ring& newer);
  void distribute(const LiveSet& live);
  void note_distribution(const LiveSet& live);
  [[nodiscard]] size_t owner_with_spares(std::string_view key) const;
  [[nodiscard]] Owners homes_and_spares(HashedKey key) const;

  Settings settings_;
  std::shared_ptr<const Roll> roll_;
  std::shared_ptr<const Distribution> distribution_;  // without the spares
  std::shared_ptr<const Cover> cover_;                // set while spares stand in
  const Continuum* by_native_position_ = nullptr;     // the distribution, if a HashedKey has all that it needs
  bool borrows_ = false;                              // whether the distribution is a BorrowedContinuum
  size_t copies_ = 0;
  size_t live_zones_ = 0;
};

}  // namespace ketamux::ring
