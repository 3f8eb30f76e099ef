// Copies idle items from their primary to the followers that lack them, or renews old ones where they are.
#pragma once

#include "proxy/pool/view/places.h"
#include "proxy/walks/job.h"

namespace ketamux::walks {

// Whether the server is the key's primary, and a follower may lack its item.
bool has_to_give(const pool::PoolView& view, pool::ServerId server, std::string_view key, std::optional<uint64_t> cas);

struct OldItems {
  // Whether this is one, of a key that the server is a place of, and no floor hides it.
  [[nodiscard]] bool include(const pool::PoolView& view, std::string_view key, std::optional<uint64_t> cas) const;

  pool::ServerId server;
  uint64_t up_to;  // their highest CAS
};

class CopyJob final : public Job {
 public:
  enum class Result : uint8_t { needless, copied, failed, no_room };

  struct Key {
    std::string text;
    uint32_t bytes;
    Result result = Result::needless;
    pool::ServerId target = pool::ServerId::none;  // the first that lacked it
  };

  [[nodiscard]] size_t size() const override { return keys.size(); }
  base::Task<> run(const Workplace& place, size_t index) override;

  std::vector<Key> keys;
  std::set<pool::ServerId> full;     // these are to get nothing
  std::optional<OldItems> to_renew;  // if so, nothing is copied
};

}  // namespace ketamux::walks
