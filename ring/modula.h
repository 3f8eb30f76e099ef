// The key's hash modulo the total weight: even, but any change of members moves nearly every key.
#pragma once

#include "ring/distribution.h"

namespace ketamux::ring {

class Modula final : public Distribution {
 public:
  Modula(std::vector<Member> members, LiveSet live);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] std::vector<double> shares() const override { return weight_shares(members_, live_); }
  [[nodiscard]] std::vector<Arc> arcs() const override { return slots_; }
  [[nodiscard]] std::unique_ptr<Distribution> rebuilt_with(const LiveSet& live) const override {
    return std::make_unique<Modula>(members_, live);
  }

 private:
  std::vector<Member> members_;
  LiveSet live_;
  std::vector<Arc> slots_;
};

}  // namespace ketamux::ring
