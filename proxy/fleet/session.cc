#include "proxy/fleet/session.h"

namespace ketamux::fleet {

using Outcome = Store::Outcome;

Session::Session(Context& context, const std::optional<control::FleetIdentity>& resumed,
                 std::function<void()> on_joining)
    : context_(context),
      on_joining_(std::move(on_joining)),
      id_(resumed ? resumed->session : static_cast<SessionId>(context.pools.context().next_id())),
      is_registered_(resumed),
      generation_(resumed ? resumed->generation : 0),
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
  return is_renewing_ && lease_ == lease_of_registration_ && context_.loop().boot_time() < leased_until_;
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
      registration_revision_ = 0;
      has_work_.raise();
    }
    is_renewing_ = outcome == Outcome::done;
    if (is_renewing_) renewal_sent_ = sent;
    if (outcome == Outcome::refused) lease_ = 0;
    extend_lease();
    if (outcome != Outcome::refused) co_await sleep_for(context_, context_.tick() / (is_renewing_ ? 1 : 4));
  }
}

// Only the lease that the registration names counts, since that is the one which an expulsion revokes.
void Session::extend_lease() {
  if (lease_ != 0 && lease_ == lease_of_registration_) leased_until_ = renewal_sent_ + context_.reliable_span();
  context_.news().raise();
}

base::Task<> Session::keep_reporting() {
  for (;;) {
    co_await has_work_.wait();
    has_work_.lower();
    if (lease_ == 0 || (registration_revision_ != 0 && wanted_ == sent_)) continue;
    Transaction transaction{{{context_.keys.registration(id_), registration_revision_}}};
    auto step = registration_revision_ == 0 ? take_registration() : send_report(transaction);
    const bool is_sent = co_await step;
    if (is_sent) continue;
    // Writing the registration again also voids a report that is still on its way.
    registration_revision_ = 0;
    co_await sleep_for(context_, context_.tick() / 4);
    has_work_.raise();
  }
}

base::Task<bool> Session::take_registration() {
  std::string key = context_.keys.registration(id_);
  std::optional<Store::Listing> found = co_await context_.store.list(key);
  if (!found || lease_ == 0) co_return false;
  const Entry entry = found->entries[key];
  const std::optional<Registration> registration = read_registration(entry);
  if (registration ? registration->standing != Standing::member : is_registered_) {
    id_ = static_cast<SessionId>(context_.pools.context().next_id());
    is_registered_ = false;
    lease_of_registration_ = 0;
    leased_until_ = {};
    on_joining_();
    has_work_.raise();
    co_return true;
  }

  const LeaseId lease = lease_;
  Transaction transaction{{{key, entry.revision}}, {{key, {write_registration(own_registration())}}}};
  sent_.reset();
  const bool is_sent = co_await send_report(transaction);
  if (!is_sent) co_return false;
  lease_of_registration_ = lease;
  if (lease != lease_) registration_revision_ = 0;
  extend_lease();
  if (!std::exchange(is_registered_, true)) on_joining_();
  co_return true;
}

base::Task<bool> Session::send_report(Transaction& transaction) {
  const Report report = wanted_;
  const bool writes_registration = !transaction.changes.empty();
  transaction.changes[context_.keys.report(id_)] = {write_report(report), lease_};
  if (!sent_ || sent_->layout != report.layout)
    transaction.changes[context_.keys.layout(report.layout)] = {write_asked_layout(*context_.file)};
  const Store::Committed committed = co_await context_.store.commit(transaction);
  if (committed.outcome != Outcome::done) co_return false;
  if (writes_registration) registration_revision_ = committed.revision;
  sent_ = report;
  if (wanted_ != sent_) has_work_.raise();
  // An expulsion changes the registration and the generation together, so none up to this generation was of this
  // member.
  generation_ = report.generation;
  highest_generation_ = std::max(highest_generation_, generation_);
  co_return true;
}

Registration Session::own_registration() const {
  return {.name = context_.settings.member, .lease = lease_, .lease_length = context_.settings.lease};
}

void Session::leave(Servers owed, std::function<void()> done) {
  leased_until_ = {};
  is_renewing_ = false;
  tasks_.emplace().start(give_up_registration(std::move(owed), std::move(done)));
}

// While the store does not answer, the registration stays, and the next process can resume it.
base::Task<> Session::give_up_registration(Servers owed, std::function<void()> done) {
  const std::string key = context_.keys.registration(id_);
  std::optional<Store::Listing> found = co_await context_.store.list(key);
  const std::optional<Registration> found_registration = found ? read_registration(found->entries[key]) : std::nullopt;
  if (found) is_registered_ = false;
  if (found_registration && found_registration->standing == Standing::member) {
    Registration registration = own_registration();
    registration.standing = Standing::gone;
    registration.owed = std::move(owed);
    const Transaction transaction{{{key, found->entries[key].revision}}, {{key, {write_registration(registration)}}}};
    co_await context_.store.commit(transaction);
  }
  if (found && lease_ != 0) co_await context_.store.revoke(lease_);
  done();
}

}  // namespace ketamux::fleet
