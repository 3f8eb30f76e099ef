#include "proxy/control/catch_up.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {
namespace {

constexpr size_t kDeletesPerStep = 512;

std::optional<Failure> failure_of(const backend::Errands::Outcome& outcome) {
  return outcome.reply == nullptr ? std::optional(outcome.failure) : std::nullopt;
}

}  // namespace

void CatchUp::step() {
  if (errands_ != 0) return;
  const freshness::Journal::Work work = journal_.next_work(kDeletesPerStep);
  if (work.flush) return replay_flush(*work.flush);
  if (work.needs_floor) return raise_floor();
  if (work.deletes.empty()) {
    deletes_owed_ = 0;
    return;
  }
  if (deletes_owed_ == kNotCounted) deletes_owed_ = journal_.summary().keys;
  replay_deletes(work.deletes);
}

// A delayed flush is due at the time that the client meant.
void CatchUp::replay_flush(const freshness::Journal::Flush& flush) {
  using std::chrono::seconds;
  const auto left = std::chrono::ceil<seconds>(flush.asked + seconds(flush.time) - loop_.now()).count();
  protocol::Line line;
  errands_ = 1;
  line_.send(flush_command(flush.time > protocol::kLongestDelay ? flush.time : left, line),
             [this, flush](const auto& outcome) {
               const auto failure = failure_of(outcome);
               if (failure && failure != Failure::refused) return end_errand(failure);
               journal_.flushed(flush.stamp, !failure);
               end_errand(std::nullopt);
             });
}

void CatchUp::raise_floor() {
  errands_ = 1;
  line_.read_floor([this](std::optional<freshness::Floor> floor) {
    if (!floor) return end_errand(Failure::refused);
    journal_.floor_read(*floor);
    deletes_owed_ = 0;  // all that was owed lies under the floor
    end_errand(std::nullopt);
  });
}

void CatchUp::replay_deletes(const std::vector<std::pair<std::string, freshness::Journal::Stamp>>& deletes) {
  errands_ = deletes.size();
  protocol::Line line;
  for (const auto& entry : deletes) {
    line_.send(delete_command(entry.first, line), [this, entry](const auto& outcome) {
      if (outcome.reply != nullptr) {
        journal_.deleted(entry.first, entry.second);
        if (deletes_owed_ != 0 && deletes_owed_ != kNotCounted) --deletes_owed_;
      }
      end_errand(failure_of(outcome));
    });
  }
}

void CatchUp::end_errand(std::optional<Failure> failure) {
  if (failure) failure_ = failure;
  if (--errands_ == 0) on_step_(std::exchange(failure_, std::nullopt));
}

}  // namespace ketamux::control
