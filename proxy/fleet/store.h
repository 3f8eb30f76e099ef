// All that a fleet needs of etcd or Kubernetes: one record that is replaced by compare-and-swap, the view, and for each
// member one that lasts for a lease. Nothing that keeps values fresh depends on it.
//
// Each call gives up after a while by itself, and can be abandoned sooner.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conf/config.h"
#include "proxy/base/task.h"

namespace ketamux::fleet {

class Store {
 public:
  enum class Outcome : uint8_t {
    done,
    refused,  // the view has changed
    unknown,  // there was no answer, and it may yet be done
  };
  struct Entry {
    std::string value;
    std::string revision;  // empty if the store has no view, though the value may then be one of format 1
  };

  virtual ~Store() = default;

  virtual base::Task<std::optional<Entry>> read_view() = 0;
  // Unless its revision is another than the entry's.
  virtual base::Task<Outcome> write_view(Entry entry) = 0;
  // Calls back once it is watching, and whenever the view may have changed. Ends when the connection does.
  virtual base::Task<> watch_view(const std::function<void()>& on_change) = 0;

  // Stores this member's report for one lease from now. False if that has failed.
  virtual base::Task<bool> keep_report(uint64_t member, std::string report) = 0;
  virtual base::Task<> drop_report(uint64_t member) = 0;
  virtual base::Task<std::optional<std::vector<std::string>>> list_reports() = 0;

  // For the next connection, and the next login.
  virtual void set_access(conf::Access access) = 0;
  // Why calls fail, or an empty text.
  [[nodiscard]] virtual std::string trouble() const = 0;
  // It has lately refused a call for a cause that lasts, such as a full disk, though it may still renew leases.
  [[nodiscard]] virtual bool is_refusing() const = 0;
};

}  // namespace ketamux::fleet
