// pymemcache's rendezvous: the highest hash of a member's label and the key wins. It has no weights.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ring/dialect.h"

namespace ketamux::ring {

class LabelRendezvous final : public Distribution {
 public:
  LabelRendezvous(std::span<const Member> members, const LiveSet& live) : members_(members.size()) {
    for (const size_t member : dialect_of(Style::pymemcache).sorted(members)) {
      if (live[member])
        append_low_bytes(std::string(members[member].hashed_name()) + '-',
                         entrants_.emplace_back(Entrant{"", member}).prefix);
    }
  }

  [[nodiscard]] size_t owner(std::string_view key) const override {
    return owner_among(key, [](size_t /*member*/) { return true; });
  }

  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override {
    thread_local std::string text;  // keeps its room from one key to the next
    text.clear();
    append_low_bytes(key, text);
    size_t prefix_bytes = 0;
    size_t best = kNobody;
    uint32_t highest = 0;
    for (const auto& [prefix, member] : entrants_) {
      text.replace(0, std::exchange(prefix_bytes, prefix.size()), prefix);
      const uint32_t score = murmur3(text);
      if (score < highest || !eligible(member)) continue;
      highest = score;
      best = member;
    }
    return best;
  }

  [[nodiscard]] std::vector<double> shares() const override {
    std::vector<double> shares(members_);
    for (const Entrant& entrant : entrants_) shares[entrant.member] = 1 / static_cast<double>(entrants_.size());
    return shares;
  }

  [[nodiscard]] size_t bytes() const override { return heap_of(entrants_); }

 private:
  struct Entrant {
    std::string prefix;
    size_t member;
  };

  // pymemcache hashes the low byte of each character's code point, not its UTF-8.
  static void append_low_bytes(std::string_view utf8, std::string& out) {
    for (const char byte : utf8) {
      if ((byte & 0xc0) == 0x80 && !out.empty()) {
        out.back() = static_cast<char>(static_cast<uint8_t>(out.back()) << 6 | (byte & 0x3f));
      } else {
        out += byte;
      }
    }
  }

  size_t members_;
  std::vector<Entrant> entrants_;
};

}  // namespace ketamux::ring
