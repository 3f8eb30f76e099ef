// GET /keys and POST /purge. Each answers with lines of JSON, of which the last has the total or the error.
#pragma once

#include "proxy/app/admin/http_server.h"
#include "proxy/control/pools.h"
#include "proxy/walks/listing.h"

namespace ketamux::admin {

class KeyStreams {
 public:
  explicit KeyStreams(control::Pools& pools) : pools_(pools) {}

  void list(const HttpRequest& request) { serve(request, false); }
  void purge(const HttpRequest& request) { serve(request, true); }

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  using Snapshot = std::shared_ptr<const pool::Snapshot>;

  void serve(const HttpRequest& request, bool purges);
  base::Task<> stream(HttpRequest request, Snapshot snapshot, std::vector<walks::Listing::Part> parts, bool purges);
  // Gives the error, if there is one.
  base::Task<std::string> delete_all(Snapshot snapshot, size_t pool, std::vector<std::string> lines, uint64_t& total);

  control::Pools& pools_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::admin
