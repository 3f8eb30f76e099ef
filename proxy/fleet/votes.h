// What the members' reports add up to. Any member whose file or resolver differs from the view counts them, and writes
// the next view if more than half agree with it.
#pragma once

#include "proxy/fleet/records.h"

namespace ketamux::fleet {

class Votes {
 public:
  // A rolling deploy hovers around half for a while, so a bare majority for a layout has to last for `patience`.
  explicit Votes(net::Duration patience) : patience_(patience) {}

  // The next view, if there is to be one. `file` is the counting member's, and `members` counts also those that have no
  // report.
  std::optional<View> count(const View& view, const std::vector<Report>& reports, size_t members,
                            const control::ConfigPtr& file, net::Loop& loop);
  [[nodiscard]] bool is_waiting() const { return leading_since_.has_value(); }

 private:
  net::Duration patience_;
  std::optional<net::Time> leading_since_;
};

}  // namespace ketamux::fleet
