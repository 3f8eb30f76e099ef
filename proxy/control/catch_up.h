// Works off a backend's journal, one step at a time.
#pragma once

#include "proxy/control/control_line.h"
#include "proxy/freshness/journal.h"

namespace ketamux::control {

class CatchUp {
 public:
  // `on_step` is called when a step has ended, with the reason if it failed.
  using StepHandler = std::function<void(std::optional<Failure>)>;

  CatchUp(net::Loop& loop, ControlLine& line, freshness::Journal& journal, StepHandler on_step)
      : loop_(loop), line_(line), journal_(journal), on_step_(std::move(on_step)) {}

  // Starts the next step, unless one is under way. Every worker must be on the newest ring, so that any write in flight
  // that could undo the step is in the journal as a doubt.
  void step();

  // The backend is out, and has to be caught up before it returns.
  void fall_behind() { deletes_owed_ = kNotCounted; }
  // True once as much has been done as was owed at the start. Under steady load the journal never empties while the
  // backend is out, so the rest is left to be done in service, where workers consult the journal key by key.
  [[nodiscard]] bool is_caught_up() const { return deletes_owed_ == 0; }

 private:
  static constexpr size_t kNotCounted = std::numeric_limits<size_t>::max();

  void replay_flush(const freshness::Journal::Flush& flush);
  void raise_floor();
  void replay_deletes(const std::vector<std::pair<std::string, freshness::Journal::Stamp>>& deletes);
  void end_errand(std::optional<Failure> failure);

  net::Loop& loop_;
  ControlLine& line_;
  freshness::Journal& journal_;
  StepHandler on_step_;
  size_t errands_ = 0;
  std::optional<Failure> failure_;
  size_t deletes_owed_ = 0;
};

}  // namespace ketamux::control
