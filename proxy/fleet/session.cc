#include "proxy/fleet/session.h"

namespace ketamux::fleet {

using Outcome = Store::Outcome;

Session::Session(Context& context, const std::optional<control::Seat>& resumed, std::function<void()> on_joining)
    : context_(context),
      on_joining_(std::move(on_joining)),
      id_(resumed ? resumed->session : static_cast<SessionId>(context.pools.context().next_id())),
      is_seated_(resumed),
      era_(resumed ? resumed->era : 0),
      has_work_(context.loop()) {}

void Session::start() {
  tasks_.emplace().start(keep_lease());
  tasks_->start(keep_reporting());
}

void Session::report(Report report) {
  wanted_ = std::move(report);
  if (wanted_ != sent_) has_work_.raise();
}

bool Session::is_in_touch() const {
  return is_renewing_ && lease_ == lease_of_seat_ && context_.loop().boot_time() < leased_until_;
}

base::Task<> Session::keep_lease() {
  for (;;) {
    const net::Duration sent = context_.loop().boot_time();
    Outcome outcome = Outcome::unknown;
    if (lease_ != 0) {
      outcome = co_await context_.store.renew(lease_);
    } else {
      const std::optional<LeaseId> granted = co_await context_.store.grant(context_.settings.lease);
      if (granted) outcome = Outcome::done;
      lease_ = granted.value_or(0);
      seat_revision_ = 0;
      has_work_.raise();
    }
    is_renewing_ = outcome == Outcome::done;
    if (is_renewing_) renewal_sent_ = sent;
    if (outcome == Outcome::refused) lease_ = 0;
    extend_lease();
    if (outcome != Outcome::refused) co_await sleep_for(context_, context_.tick() / (is_renewing_ ? 1 : 4));
  }
}

// Only the lease that the seat names counts, since that is the one which an expulsion revokes.
void Session::extend_lease() {
  if (lease_ != 0 && lease_ == lease_of_seat_) leased_until_ = renewal_sent_ + context_.reliable_span();
  context_.news().raise();
}

base::Task<> Session::keep_reporting() {
  for (;;) {
    co_await has_work_.wait();
    has_work_.lower();
    if (lease_ == 0 || (seat_revision_ != 0 && wanted_ == sent_)) continue;
    Transaction transaction{{{context_.keys.seat(id_), seat_revision_}}};
    auto step = seat_revision_ == 0 ? take_seat() : send_report(transaction);
    const bool is_sent = co_await step;
    if (is_sent) continue;
    // Writing the seat again also voids a report that is still on its way.
    seat_revision_ = 0;
    co_await sleep_for(context_, context_.tick() / 4);
    has_work_.raise();
  }
}

base::Task<bool> Session::take_seat() {
  std::string key = context_.keys.seat(id_);
  std::optional<Store::Listing> found = co_await context_.store.list(key);
  if (!found || lease_ == 0) co_return false;
  const Entry entry = found->entries[key];
  const std::optional<SeatRecord> seat = read_seat(entry);
  if (seat ? seat->standing != Standing::member : is_seated_) {
    id_ = static_cast<SessionId>(context_.pools.context().next_id());
    is_seated_ = false;
    lease_of_seat_ = 0;
    leased_until_ = {};
    on_joining_();
    has_work_.raise();
    co_return true;
  }

  const LeaseId lease = lease_;
  Transaction transaction{{{key, entry.revision}}, {{key, {write_seat(seat_record())}}}};
  sent_.reset();
  const bool is_sent = co_await send_report(transaction);
  if (!is_sent) co_return false;
  lease_of_seat_ = lease;
  if (lease != lease_) seat_revision_ = 0;
  extend_lease();
  if (!std::exchange(is_seated_, true)) on_joining_();
  co_return true;
}

base::Task<bool> Session::send_report(Transaction& transaction) {
  const Report report = wanted_;
  const bool writes_seat = !transaction.changes.empty();
  transaction.changes[context_.keys.report(id_)] = {write_report(report), lease_};
  if (!sent_ || sent_->layout != report.layout)
    transaction.changes[context_.keys.layout(report.layout)] = {write_asked_layout(*context_.file)};
  const Store::Committed committed = co_await context_.store.commit(transaction);
  if (committed.outcome != Outcome::done) co_return false;
  if (writes_seat) seat_revision_ = committed.revision;
  sent_ = report;
  if (wanted_ != sent_) has_work_.raise();
  // An expulsion changes the seat and the era together, so none up to this era was of this member.
  era_ = report.era;
  highest_era_ = std::max(highest_era_, era_);
  co_return true;
}

SeatRecord Session::seat_record() const {
  return {.name = context_.settings.member, .lease = lease_, .lease_length = context_.settings.lease};
}

void Session::leave(Servers owed, std::function<void()> done) {
  leased_until_ = {};
  is_renewing_ = false;
  tasks_.emplace().start(give_up_seat(std::move(owed), std::move(done)));
}

// While the store does not answer, the seat stays, and the next process can resume it.
base::Task<> Session::give_up_seat(Servers owed, std::function<void()> done) {
  const std::string key = context_.keys.seat(id_);
  std::optional<Store::Listing> found = co_await context_.store.list(key);
  const std::optional<SeatRecord> found_seat = found ? read_seat(found->entries[key]) : std::nullopt;
  if (found) is_seated_ = false;
  if (found_seat && found_seat->standing == Standing::member) {
    SeatRecord seat = seat_record();
    seat.standing = Standing::gone;
    seat.owed = std::move(owed);
    const Transaction transaction{{{key, found->entries[key].revision}}, {{key, {write_seat(seat)}}}};
    co_await context_.store.commit(transaction);
  }
  if (found && lease_ != 0) co_await context_.store.revoke(lease_);
  done();
}

}  // namespace ketamux::fleet
