#include "proxy/fleet/stored_view.h"

#include "proxy/net/alarm.h"

namespace ketamux::fleet {
namespace {

constexpr const char* kOtherDeployment =
    "it has none of this proxy's servers, and so is another deployment's. Give each its own fleet.name";

}  // namespace

// A watch can fall silent and stay open, so the view is also read once in each lease.
base::Task<> StoredView::run() {
  for (bool was_told = true;;) {
    may_have_changed_.lower();
    const std::string before = revision_;
    const bool has_read = co_await read();
    if (!was_told && !may_have_changed_.is_raised() && revision_ != before) watch_.abandon();
    if (has_read && watch_.empty()) watch_.start(watch());
    net::Alarm next(thread_.loop, has_read ? lease_ : lease_ / 10);
    co_await first_of(may_have_changed_, next);
    was_told = may_have_changed_.is_raised();
  }
}

// The pause is for a store that ends each watch at once.
base::Task<> StoredView::watch() {
  const std::function<void()> on_change = [this] { may_have_changed_.raise(); };
  co_await store_.watch_view(on_change);
  net::Alarm pause(thread_.loop, lease_ / 10);
  co_await pause.wait();
  may_have_changed_.raise();
}

base::Task<bool> StoredView::read() {
  const std::optional<Store::Entry> entry = co_await store_.read_view();
  bool is_in_step = entry && take(*entry);
  if (entry && !is_in_step) {
    owner_.on_news();
    View first = view_ ? *view_ : owner_.first_view();
    const Store::Outcome outcome = co_await write(std::move(first));
    is_in_step = outcome != Store::Outcome::unknown;
  }
  failures_ += is_in_step ? 0 : 1;
  owner_.on_news();
  co_return is_in_step;
}

bool StoredView::take(const Store::Entry& entry) {
  if (entry.revision == revision_ && !entry.revision.empty() && view_ && is_stored_) return true;
  revision_ = entry.revision;
  is_stored_ = false;
  objection_.clear();
  if (entry.value.empty()) return false;
  try {
    View found = read_view(entry.value, thread_.loop.calendar_offset());
    // A fleet may replace all of its servers. But when a store has lost its data, a stranger may be the first to write.
    const bool is_known = view_ && view_->origin == found.origin;
    if (!is_known && !owner_.admits(found)) throw state::Unreadable(kOtherDeployment);
    if (view_ && found.number < view_->number) return false;  // as from a backup
    view_ = std::move(found);
    return is_stored_ = !entry.revision.empty();
  } catch (const state::Unreadable& reason) {
    objection_ = reason.what();
    return true;
  }
}

base::Task<Store::Outcome> StoredView::write(View next) {
  next.number = (view_ ? view_->number : 0) + 1;
  auto writing = store_.write_view({write_view(next), revision_});
  const Store::Outcome outcome = co_await writing;
  if (outcome != Store::Outcome::unknown) may_have_changed_.raise();
  co_return outcome;
}

}  // namespace ketamux::fleet
