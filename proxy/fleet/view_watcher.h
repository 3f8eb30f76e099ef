// Takes each of the fleet's views from the store, and has this process adopt it. The leader follows its own too.
#pragma once

#include "proxy/fleet/session.h"
#include "proxy/fleet/store_cache.h"

namespace ketamux::fleet {

class ViewWatcher {
 public:
  // `resumed` is the registration that the pools' first view came with. `former` is the last process's layout, or null.
  ViewWatcher(Context& context, const StoreCache& agreed, const Session& session,
              const std::optional<control::FleetIdentity>& resumed, control::ConfigPtr former);

  void start() { tasks_.start(run()); }
  // The session is a new one, for which nobody has waited so far.
  void start_over();
  // Calls back when the workers have the settings of the context's file.
  void take_file(std::function<void()> done);
  // Spares the building of rings for a view that is about to come.
  void expect(const pool::View& view) { expected_ = view; }
  // For a short while, and only of the servers that answer. Gives those whose journals stay unfinished.
  base::Task<Servers> work_off_journals(Servers owed);

  // Whether the fleet has waited for this member ever since its view was the newest.
  [[nodiscard]] bool is_current() const { return is_current_; }
  // Of the view that the workers were last given.
  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] uint64_t layout() const { return layout_hash_; }
  [[nodiscard]] Revision published_revision() const { return published_revision_; }
  [[nodiscard]] SessionId published_for() const { return published_for_; }
  // Of the last one that they have adopted.
  [[nodiscard]] Revision adopted_revision() const { return adopted_revision_; }
  [[nodiscard]] uint64_t adopted_number() const { return adopted_number_; }
  [[nodiscard]] const Servers& owed() const { return owed_; }
  // Why the fleet's view cannot be used, or an empty text.
  [[nodiscard]] const std::string& objection() const { return objection_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> run();
  base::Task<> take(Entry record);
  [[nodiscard]] bool is_of_another_deployment(const conf::Config& layout) const;
  base::Task<> publish();
  control::ConfigPtr config_for(const control::ConfigPtr& layout);

  Context& context_;
  const StoreCache& agreed_;
  const Session& session_;
  const control::ConfigPtr former_;
  std::shared_ptr<state::ViewReader> reader_;  // used away from the loop
  std::optional<pool::View> expected_;
  pool::View view_;                                           // as it was read, with nothing but layouts for configs
  std::map<control::ConfigPtr, control::ConfigPtr> configs_;  // those layouts, with this member's settings
  uint64_t number_ = 0;
  uint64_t layout_hash_ = 0;
  Revision published_revision_ = 0;
  SessionId published_for_;
  Revision adopted_revision_ = 0;
  uint64_t adopted_number_ = 0;
  Servers owed_;
  bool is_current_;
  std::string objection_;
  std::vector<std::function<void()>> waiting_for_file_;
  base::Broadcast::Listener has_news_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
