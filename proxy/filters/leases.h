// The filter that has one client compute a missing key, while the others wait for its value.
//
// The first reader that misses adds a placeholder at the key's primary, and so wins the *lease*. Its next set of the
// key is a *fill*, which replaces that placeholder by its CAS. Any other write removes the placeholder, and so voids
// the lease. Readers that find a placeholder wait, and one coroutine for each key and worker looks for all of them.
#pragma once

#include <random>

#include "proxy/filters/lease_table.h"
#include "proxy/pool/own_request.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::filters {

// It must outlast the pool.
class Leases final : public Handler {
 public:
  Leases(pool::ViewKeeper& keeper, Handler& pool, size_t workers);

  void configure(const std::optional<conf::Leases>& settings);
  // Whether it has settings, or leases from earlier ones may be left.
  [[nodiscard]] bool is_needed() const { return !settings_.prefixes.empty() || thread_.loop.now() < former_until_; }
  // Meanwhile nobody waits for a fill.
  void set_hurried(bool is_hurried) { is_hurried_ = is_hurried; }
  void submit(Request& request, Caller& caller) override;
  [[nodiscard]] bool is_idle() const { return tasks_.empty(); }
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  // A client with reads under way.
  struct Reader {
    size_t reads = 0;
    bool has_won = false;  // it must get its replies, or its own waits would hold up its fill
  };
  enum class Verdict : uint8_t { miss, read_again, dropped };
  struct Waiter;
  // The readers of one missing key.
  struct Herd {
    base::ListNode waiters;
    std::optional<Lease> lease;
  };
  // What a key's primary holds.
  struct Sight {
    enum class Kind : uint8_t { unknown, nothing, value, lease, overdue_lease, won_lease };
    // Whether a lease can be won.
    [[nodiscard]] bool is_open() const { return kind == Kind::nothing || kind == Kind::overdue_lease; }

    Kind kind = Kind::unknown;
    Lease lease;
  };

  base::Task<> read(Request& request, Caller& caller);
  base::Task<> fill(Request& request, Caller& caller, Lease lease);
  base::Task<> watch(Waiter& first);
  base::Task<Sight> look(HashedKey key);
  // In place of `overdue`, or of nothing.
  base::Task<Sight> claim(HashedKey key, std::optional<Lease> overdue);
  void join(Waiter& waiter);
  void release_all(Herd& herd, Verdict verdict);
  void share_out(Herd& herd, const Sight& sight);
  void release_if_due(Waiter& waiter, const Lease& lease);
  void release(Waiter& waiter, Verdict verdict, const Lease* lease = nullptr);
  bool has_fit_servers();
  [[nodiscard]] std::chrono::seconds lifetime() const;

  pool::ViewKeeper& keeper_;
  Handler& pool_;
  net::ThreadContext& thread_;
  stats::Counters<stats::Proxy>& counters_;
  conf::Leases settings_;
  std::vector<std::string> former_prefixes_;
  net::Time former_until_;
  bool is_hurried_ = false;
  uint64_t checked_view_ = 0;
  bool has_fit_servers_ = false;
  std::minstd_rand ids_{std::random_device()()};
  LeaseTable table_;
  base::PooledMap<uint64_t, Reader> readers_;
  base::PooledMap<HashedKey, Herd*> herds_;  // each lives in the task that watches for it
  base::TaskGroup tasks_;
};

}  // namespace ketamux::filters
