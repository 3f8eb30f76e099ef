#include "proxy/fleet/candidate.h"

#include <algorithm>

#include "proxy/fleet/crossing.h"

namespace ketamux::fleet {

base::Task<> Candidate::run() {
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    if (!is_able()) continue;
    if (is_elected()) {
      co_await lead();
    } else if (agreed_[context_.keys.leader].revision == 0) {
      co_await stand();
    }
  }
}

bool Candidate::is_able() const {
  return agreed_.is_loaded() && session_.is_registered() && context_.loop().boot_time() < session_.leased_until() &&
         (view_watcher_.is_current() || agreed_[context_.keys.view].revision == 0);
}

bool Candidate::is_elected() const {
  const std::optional<LeaderRecord> leader = read_leader(agreed_[context_.keys.leader]);
  return leader && leader->session == session_.id() && leader->lease == session_.lease();
}

// One that cannot reach every server lets the others go first.
base::Task<> Candidate::stand() {
  const auto is_down = [this](pool::ServerId id) { return !context_.pools.monitor(id)->health().is_up(); };
  if (std::ranges::any_of(in_service(context_.pools.view()), is_down)) co_await sleep_for(context_, context_.tick());
  if (agreed_[context_.keys.leader].revision != 0 || !session_.is_in_touch()) co_return;
  const std::string record = write_leader({session_.id(), session_.lease(), context_.settings.member});
  const Transaction transaction{{{context_.keys.leader, 0}}, {{context_.keys.leader, {record, session_.lease()}}}};
  co_await context_.store.commit(transaction);
}

base::Task<> Candidate::lead() {
  const Revision term = agreed_[context_.keys.leader].revision;
  if (std::exchange(announced_term_, term) != term)
    context_.pools.events().add(log::Level::info, "this member leads the fleet");
  auto leader = std::make_unique<Leader>(context_, agreed_, view_watcher_, session_);
  // When a server dies, the leader may just be the first to notice.
  std::optional<net::Time> unfit_since;
  const auto has_been_unfit = [&] {
    return unfit_since && context_.loop().now() - *unfit_since >= context_.settings.lease;
  };
  while (is_able() && agreed_[context_.keys.leader].revision == term && is_elected() && !leader->has_failed() &&
         !has_been_unfit()) {
    has_news_.lower();
    co_await has_news_.wait();
    unfit_since = leader->should_make_way() ? std::optional(unfit_since.value_or(context_.loop().now())) : std::nullopt;
  }
  leader.reset();
  if (has_been_unfit()) {
    const Transaction transaction{{{context_.keys.leader, term}}, {{context_.keys.leader, {}}}};
    co_await context_.store.commit(transaction);
  }
  co_await sleep_for(context_, context_.tick() / 4);
  has_news_.raise();
}

}  // namespace ketamux::fleet
