// The pools that an import writes: one for each plan, shared by the handles that come to the same.
#pragma once

#include <deque>

#include "conf/import/mcrouter_plan.h"
#include "conf/import/output.h"

namespace ketamux::conf::mcrouter {

struct OwnPool {
  std::string name;
  Plan plan;
  Place place;
  const OwnPool* mirror = nullptr;
};

class OwnPools {
 public:
  OwnPools(const CommandLine& flags, Notes& notes);

  // Under routing prefixes, several handles lead to one key. So plans with the same copies must be one pool.
  void share_keys() { shares_keys_ = true; }
  // Call it first, if at all.
  const OwnPool& add_default(const Plan& plan, Place place);
  const OwnPool& add(const Plan& plan, Place place);
  // Null unless some pool's keys are all in these copies.
  [[nodiscard]] const OwnPool* holding(const std::vector<Copy>& copies) const;
  [[nodiscard]] const std::deque<OwnPool>& all() const { return pools_; }

  // The proxy's, if some pool has a copy that is read before its others.
  [[nodiscard]] std::string zone() const;
  // With `is_shared`, other regions list these servers by other addresses.
  Node write(const OwnPool& pool, bool is_shared);

 private:
  const OwnPool& add_named(std::string name, const Plan& plan, Place place);
  void merge(OwnPool& pool, const Plan& plan, Place place);
  void put_access(Node& keys, const Plan& plan);
  [[nodiscard]] Node backends_of(const OwnPool& pool, bool is_shared) const;

  const CommandLine& flags_;
  Notes& notes_;
  Names names_;
  std::deque<OwnPool> pools_;
  bool shares_keys_ = false;
};

}  // namespace ketamux::conf::mcrouter
