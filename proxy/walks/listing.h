// The keys that a read would find in some pools, each once. It takes one server after another: it notes all of its
// keys, and then gives those of which it is the first place with an item that can be believed.
#pragma once

#include "proxy/base/spool.h"
#include "proxy/protocol/dump_line.h"
#include "proxy/walks/job.h"

namespace ketamux::walks {

class Listing {
 public:
  // Of each pool at a time.
  static constexpr size_t kMost = 4;

  struct Part {
    size_t pool;          // in the snapshot
    bool is_routed_only;  // leaves out the keys that the routes send elsewhere
  };
  using Filter = std::function<bool(const protocol::DumpLine&)>;

  Listing(net::ThreadContext& thread, std::shared_ptr<const pool::Snapshot> snapshot, std::vector<Part> parts,
          Filter filter);
  ~Listing();
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  // The next few as memcached's own lines, with the CAS that a client would see. None at the end, or after an error.
  base::Task<std::vector<std::string>> next();
  // Of those.
  [[nodiscard]] size_t pool() const { return parts_[part_].pool; }
  [[nodiscard]] const std::string& pool_name() const { return settings().name; }
  // What the routes need before one of them.
  [[nodiscard]] std::string_view prefix_for(std::string_view key) const {
    return parts_[part_].is_routed_only ? snapshot_->view.config->prefix_for(pool(), key).value_or("") : "";
  }
  // Why the list is not whole, or nothing.
  [[nodiscard]] const std::string& error() const { return error_; }

  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  void check(size_t pool);
  bool choose_server();
  base::Task<> note_keys();
  base::Task<std::vector<std::string>> choose_among(std::vector<std::string> lines);
  [[nodiscard]] const conf::Pool& settings() const { return snapshot_->view.config->pools[pool()]; }
  [[nodiscard]] const std::shared_ptr<const pool::PoolView>& view() const { return snapshot_->view.pools[pool()]; }

  net::ThreadContext& thread_;
  std::shared_ptr<const pool::Snapshot> snapshot_;
  std::vector<Part> parts_;
  Filter filter_;
  size_t part_ = 0;
  std::set<pool::ServerId> listed_;
  pool::ServerId server_ = pool::ServerId::none;
  base::Spool lines_;  // of that server
  std::string error_;
};

}  // namespace ketamux::walks
