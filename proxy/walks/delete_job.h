// Deletes keys just as a client would.
#pragma once

#include "proxy/walks/job.h"

namespace ketamux::walks {

class DeleteJob final : public Job {
 public:
  [[nodiscard]] size_t size() const override { return keys.size(); }
  base::Task<> run(const Workplace& place, size_t index) override;

  std::vector<std::string> keys;
  size_t deleted = 0;  // of those; the rest were gone, unless there is an error
  std::string error;   // of the last that failed
};

}  // namespace ketamux::walks
