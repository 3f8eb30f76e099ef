// Makes this member the leader when there is none, and ends that when it has to.
#pragma once

#include "proxy/fleet/leader.h"

namespace ketamux::fleet {

class Candidate {
 public:
  Candidate(Context& context, const StoreCache& agreed, ViewWatcher& view_watcher, const Session& session)
      : context_(context),
        agreed_(agreed),
        view_watcher_(view_watcher),
        session_(session),
        has_news_(context.loop(), context.news()) {
    tasks_.start(run());
  }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> run();
  base::Task<> stand();
  base::Task<> lead();
  [[nodiscard]] bool is_able() const;
  [[nodiscard]] bool is_elected() const;

  Context& context_;
  const StoreCache& agreed_;
  ViewWatcher& view_watcher_;
  const Session& session_;
  Revision announced_term_ = 0;
  base::Broadcast::Listener has_news_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
