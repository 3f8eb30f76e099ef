// For how long a proxy may serve by what it has read on a pool's boards: see backend/permit.h.
//
// Another proxy ends this one's notice only after a call has stood unanswered for longer than that.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

// What a pool's boards show, taken together. Times are by Loop::boot_time().
struct Round {
  Round() = default;
  Round(const std::vector<Monitor*>& monitors, net::Duration now) : asked(now), answered(now) {
    for (const Monitor* const monitor : monitors) {
      const BoardVisitor& board = monitor->board();
      const bool has_board = !monitor->abilities() || monitor->abilities()->can_keep_board();
      const bool is_awaited = has_board && !board.asked();
      is_complete = is_complete && !is_awaited;
      is_answered = is_answered || board.is_answering();
      keeps_notices = keeps_notices || (board.is_answering() && board.takes_notices());
      if (is_awaited) posted = 0;
      if (has_board && board.asked()) asked = std::min(asked, *board.asked());
      if (has_board && board.is_answering()) {
        answered = std::min(answered, *board.asked());
        posted = std::min(posted, board.posted());
      }
      lacks_boards = lacks_boards && !has_board;
    }
    is_answered = is_answered || lacks_boards;
    if (!is_answered) posted = 0;
  }

  net::Duration asked{};              // since then, each server has answered a read or failed one
  net::Duration answered{};           // since then, each that answers has been read
  notices::Tick posted = UINT64_MAX;  // this proxy's notice is on every board that answers, up to this tick
  bool is_complete = true;            // each has answered or failed at least once
  bool is_answered = false;
  bool keeps_notices = false;
  bool lacks_boards = true;
};

class Lease {
 public:
  explicit Lease(net::Loop& loop) : loop_(loop) {}

  // Boards are read at least this often, however seldom the servers are probed.
  static net::Duration interval_of(const conf::Pool& pool) {
    return std::min<net::Duration>(pool.health.interval, std::chrono::seconds(1));
  }
  void configure(const conf::Pool& pool, net::Duration shortest) {
    length_ = std::max<net::Duration>(shortest, 2 * (interval_of(pool) + pool.timeout));
    if (is_granted_) set_end(std::min(end_, loop_.boot_time() + length_));
  }
  // The others go by the length in its notice, so a longer one counts only once that is on the boards.
  void note_posted(net::Duration length) { posted_length_ = length; }

  [[nodiscard]] net::Duration length() const { return length_; }
  [[nodiscard]] const std::shared_ptr<backend::Permit>& permit() const { return permit_; }
  [[nodiscard]] bool is_granted() const { return is_granted_; }
  [[nodiscard]] bool has_lapsed() const { return is_granted_ && !permit_->holds(loop_); }
  [[nodiscard]] bool is_covered_by(const Round& round) const {
    return round.is_complete && round.is_answered && loop_.boot_time() < round.asked + length_;
  }

  // Only a view that is published afterwards has the new permit.
  void grant(const Round& round) {
    permit_ = std::make_shared<backend::Permit>(follows_another_);
    is_granted_ = true;
    extend(round);
  }
  // With no boards there is nothing that it could miss.
  void extend(const Round& round) {
    set_end(round.asked + (round.lacks_boards ? std::chrono::days(365) : std::min(length_, posted_length_)));
  }
  void give_up() {
    set_end({});
    is_granted_ = false;
    follows_another_ = true;
  }
  void note_earlier_process() { follows_another_ = true; }

 private:
  void set_end(net::Duration end) { permit_->set_end(end_ = end, loop_); }

  net::Loop& loop_;
  net::Duration length_{};
  net::Duration posted_length_ = net::Duration::max();
  net::Duration end_{};
  std::shared_ptr<backend::Permit> permit_ = std::make_shared<backend::Permit>();
  bool is_granted_ = false;
  bool follows_another_ = false;  // see Permit
};

}  // namespace ketamux::control
