// A pool's placement: settings and members in, the owner of each key out.
#pragma once

#include <array>
#include <optional>

#include "ring/distribution.h"

namespace ketamux::ring {

// Keys that hold the same text between these two bytes have the same owner.
struct HashTag {
  char open;
  char close;

  [[nodiscard]] std::string_view hashed_part(std::string_view key) const;
  bool operator==(const HashTag&) const = default;
};

enum class Method { ketama, rendezvous, modula };
constexpr std::array<std::string_view, 3> kMethodNames{"ketama", "rendezvous", "modula"};

struct Settings {
  Method distribution = Method::ketama;
  std::optional<HashTag> hash_tag;

  bool operator==(const Settings&) const = default;
};

// Immutable and cheap to copy.
class Ring {
 public:
  Ring(const Settings& settings, const std::vector<Member>& members);

  // An index into the members, or kNobody.
  [[nodiscard]] size_t owner(std::string_view key) const {
    return distribution_->owner(hash_tag_ ? hash_tag_->hashed_part(key) : key);
  }
  [[nodiscard]] std::vector<double> shares() const { return distribution_->shares(); }
  [[nodiscard]] std::vector<Arc> arcs() const { return distribution_->arcs(); }
  // The ring that the live members alone would make, with owners numbered as before.
  [[nodiscard]] Ring rebuilt_with(const LiveSet& live) const;

 private:
  std::optional<HashTag> hash_tag_;
  std::shared_ptr<const Distribution> distribution_;
};

}  // namespace ketamux::ring
