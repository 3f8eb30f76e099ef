// One member's copy of the fleet's view, kept up to date, and the way to change it.
#pragma once

#include "proxy/fleet/records.h"
#include "proxy/fleet/store.h"

namespace ketamux::fleet {

class StoredView {
 public:
  // A store that has no view gets `first_view()`. `admits` tells whether a view of an unknown origin is this
  // deployment's.
  struct Owner {
    std::function<View()> first_view;
    std::function<bool(const View&)> admits;
    std::function<void()> on_news;
  };

  StoredView(net::ThreadContext& thread, Store& store, net::Duration lease, Owner owner)
      : thread_(thread), store_(store), lease_(lease), owner_(std::move(owner)), may_have_changed_(thread.loop) {}

  void start() { tasks_.start(run()); }
  void stop() {
    watch_.abandon();
    tasks_.abandon();
  }
  // It becomes the next after `view()`.
  base::Task<Store::Outcome> write(View next);
  base::Task<bool> read();

  // Nothing before the first has been read.
  [[nodiscard]] const std::optional<View>& view() const { return view_; }
  // Why the store's view cannot be used, or an empty text.
  [[nodiscard]] const std::string& objection() const { return objection_; }
  [[nodiscard]] size_t failures() const { return failures_; }
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  base::Task<> run();
  base::Task<> watch();
  // False if the store has lost the latest.
  bool take(const Store::Entry& entry);

  net::ThreadContext& thread_;
  Store& store_;
  net::Duration lease_;
  Owner owner_;
  std::optional<View> view_;
  std::string revision_;
  std::string objection_;
  size_t failures_ = 0;
  bool is_stored_ = false;  // the store has it under that revision
  base::Signal may_have_changed_;
  base::TaskGroup watch_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
