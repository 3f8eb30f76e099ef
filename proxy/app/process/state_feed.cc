#include "proxy/app/process/state_feed.h"

#include "proxy/control/state/saved_state_documents.h"

namespace ketamux::process {

StateFeed::StateFeed(control::Pools& pools, control::Standalone& view_source, TakeoverLine& successor)
    : pools_(pools), view_source_(view_source), successor_(successor) {
  view_source_.stand_still([this] { send_state(); });
}

StateFeed::~StateFeed() {
  copy_journals(pools_);  // which ends the following
  view_source_.go_on();
}

void StateFeed::send_state() {
  const auto follower = [this, send = alive_.guard([this] { send_additions(); })](pool::ServerId server,
                                                                                  freshness::Journal::Contents added) {
    const std::lock_guard lock(mutex_);
    if (additions_.empty()) pools_.loop().post(send);
    additions_[server].append(std::move(added));
  };
  state::NumberedState numbered{view_source_.state()};
  numbered.state.journals = copy_journals(pools_, follower);
  successor_.send(MessageKind::state, write_state(numbered, pools_.loop().calendar_offset()));
}

void StateFeed::send_additions() {
  std::unique_lock lock(mutex_);
  const control::Journals additions = std::exchange(additions_, {});
  lock.unlock();
  if (!additions.empty())
    successor_.send(MessageKind::journals, state::write_journals(additions, pools_.loop().calendar_offset()));
}

}  // namespace ketamux::process
