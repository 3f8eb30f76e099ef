#include "proxy/process/state_feed.h"

#include "proxy/state/saved_state_documents.h"

namespace ketamux::process {

StateFeed::StateFeed(control::Pools& pools, control::Alone& governor, TakeoverLine& successor)
    : pools_(pools), governor_(governor), successor_(successor) {
  governor_.stand_still([this] { send_state(); });
}

StateFeed::~StateFeed() {
  copy_journals(pools_);  // which ends the following
  governor_.go_on();
}

void StateFeed::send_state() {
  const auto follower = [this, send = alive_.guard([this] { send_additions(); })](shared::ServerId server,
                                                                                  shared::Journal::Contents added) {
    const std::lock_guard lock(mutex_);
    if (additions_.empty()) pools_.loop().post(send);
    additions_[server].append(std::move(added));
  };
  state::NumberedState numbered{governor_.state()};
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
