// All that a fleet needs of etcd: leases, a compare-and-swap over several keys, and news of changes in order.
//
// Each call gives up after a while by itself, and can be abandoned sooner.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "proxy/base/task.h"
#include "proxy/net/loop.h"

namespace ketamux::fleet {

// Counts the store's changes. A key that does not exist has 0.
using Revision = int64_t;
using LeaseId = int64_t;

struct Entry {
  std::string value;
  Revision revision = 0;
};
using Entries = std::map<std::string, Entry>;

struct Transaction {
  struct Change {
    std::optional<std::string> value;  // none deletes the key
    LeaseId lease = 0;                 // if not 0, the key ends with it
  };

  std::map<std::string, Revision> unless_changed;  // it is refused unless these keys have these revisions
  std::map<std::string, Change> changes;
};

class Store {
 public:
  enum class Outcome : uint8_t {
    done,
    refused,  // a key has changed, or the lease has ended
    unknown,  // there was no answer, and it may yet be done
  };
  struct Committed {
    Outcome outcome = Outcome::unknown;
    Revision revision = 0;
  };
  struct Listing {
    Entries entries;
    Revision revision = 0;
  };
  // A revision of 0 tells of a deletion.
  using OnChange = std::function<void(const std::string& key, Entry entry)>;

  virtual ~Store() = default;

  virtual base::Task<std::optional<LeaseId>> grant(net::Duration length) = 0;
  virtual base::Task<Outcome> renew(LeaseId lease) = 0;
  virtual base::Task<Outcome> revoke(LeaseId lease) = 0;
  virtual base::Task<Committed> commit(const Transaction& transaction) = 0;
  // It shows all that was committed before the call.
  virtual base::Task<std::optional<Listing>> list(std::string prefix) = 0;
  // Ends when the connection does. The changes of one transaction come in one turn. `copy` is where `on_change`
  // puts them: a watch that has fallen silent is known by that, and ends too.
  virtual base::Task<> watch(std::string prefix, Revision after, const OnChange& on_change, const Entries& copy) = 0;

  // Why calls fail, or an empty text.
  [[nodiscard]] virtual std::string trouble() const = 0;
  // It has lately refused a call for a cause that lasts, such as a full disk, though it may still renew leases.
  [[nodiscard]] virtual bool is_refusing() const = 0;
};

}  // namespace ketamux::fleet
