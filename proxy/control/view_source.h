// Decides which views a process routes by: from its own file (standalone.h), or as a member of a fleet.
#pragma once

#include "proxy/base/offloader.h"
#include "proxy/control/saved_state.h"

namespace ketamux::control {

// Two, so that an ejection does not wait for the rings of a reload.
struct Offloaders {
  base::Offloader& for_views;
  base::Offloader& for_reloads;
};

// Its constructor publishes the first view.
class ViewSource {
 public:
  using Done = std::function<void()>;
  // Gets why the change is not in effect, or an empty text.
  using Outcome = std::function<void(const std::string& obstacle)>;

  virtual ~ViewSource() = default;

  // Each calls back when the workers route accordingly.
  virtual void start(Done started) = 0;
  // `occasion` begins the line in the log.
  virtual void reconfigure(ConfigPtr config, std::string occasion, Done done) = 0;
  virtual void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) = 0;
  // For a clean stop, once the workers have ended.
  virtual void leave(Done done) = 0;
  // All but the journals.
  virtual SavedState state() = 0;
};

}  // namespace ketamux::control
