#include "tests/simulation/model_store.h"

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::simulation {

using fleet::LeaseId;
using fleet::Revision;
using fleet::Store;

class ModelStore::Link final : public Store {
 public:
  Link(ModelStore& store, Thread& thread, base::MemoryPool& memory, const Path& path, Duration patience)
      : store_(store), world_(store.world_), thread_(thread), memory_(memory), path_(path), patience_(patience) {}

  base::Task<std::optional<LeaseId>> grant(Duration length) override {
    return call<std::optional<LeaseId>>(std::nullopt, [&store = store_, length] { return store.grant(length); });
  }
  base::Task<Outcome> renew(LeaseId lease) override {
    return call<Outcome>(Outcome::unknown,
                         [&store = store_, lease] { return store.renew(lease) ? Outcome::done : Outcome::refused; });
  }
  base::Task<Outcome> revoke(LeaseId lease) override {
    return call<Outcome>(Outcome::unknown,
                         [&store = store_, lease] { return store.revoke(lease) ? Outcome::done : Outcome::refused; });
  }
  base::Task<Committed> commit(const fleet::Transaction& transaction) override {
    return call<Committed>({}, [&store = store_, transaction] { return store.commit(transaction); });
  }
  base::Task<std::optional<Listing>> list(std::string prefix) override {
    return call<std::optional<Listing>>(std::nullopt, [&store = store_, prefix] { return store.list(prefix); });
  }

  base::Task<> watch(std::string prefix, Revision after, const OnChange& on_change,
                     const fleet::Entries& /*copy*/) override {
    net::Alarm has_changes(thread_, {});
    const Watcher watcher(store_, [&] { has_changes.set(delay()); });
    for (const size_t failures = failures_; failures == failures_;) {
      co_await first_of(has_changes, has_failed_);
      has_changes.lower();
      if (world_.now() < mended_at()) {
        has_changes.set(mended_at() - world_.now() + delay());
        continue;
      }
      const std::vector<Change>& history = store_.history_;
      for (auto change = std::ranges::upper_bound(history, after, {}, &Change::revision); change != history.end();
           ++change) {
        if (change->key.starts_with(prefix)) on_change(change->key, change->entry);
      }
      after = store_.revision_;
    }
  }

  [[nodiscard]] std::string trouble() const override { return trouble_; }
  [[nodiscard]] bool is_refusing() const override { return false; }
  [[nodiscard]] base::MemoryPool& memory() const { return memory_; }

 private:
  class Watcher {
   public:
    Watcher(ModelStore& store, Task wake) : all_(store.watchers_), entry_(all_.insert(all_.end(), std::move(wake))) {}
    ~Watcher() { all_.erase(entry_); }
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;

   private:
    std::list<Task>& all_;
    std::list<Task>::iterator entry_;
  };

  [[nodiscard]] Time mended_at() const { return std::max(path_.cut_until, store_.down_until_); }
  Duration delay() { return world_.up_to(world_.one_in(50) ? 20ms : 2ms); }

  // A request that is held up may be carried out long after its caller has given up.
  template <typename Result>
  base::Task<Result> call(Result result, std::function<Result()> carry_out) {
    net::Alarm deadline(thread_, patience_);
    base::Signal is_answered(thread_);
    const base::Alive alive;
    const auto answer = alive.guard([&](const Result& outcome) {
      result = outcome;
      is_answered.raise();
    });
    if (world_.now() >= mended_at() || world_.one_in(3)) {
      const Time arrival = std::max(world_.now(), mended_at()) + delay();
      world_.at(arrival, [&world = world_, &thread = thread_, &path = path_, carry_out, answer] {
        const Result outcome = carry_out();
        thread.run_at(std::max(world.now(), path.cut_until) + world.up_to(1ms), [answer, outcome] { answer(outcome); });
      });
    }
    co_await first_of(is_answered, deadline);
    trouble_ = is_answered.is_raised() ? "" : "no reply in time";
    if (!is_answered.is_raised()) {
      ++failures_;
      has_failed_.pulse();
    }
    co_return result;
  }

  ModelStore& store_;
  World& world_;
  Thread& thread_;
  base::MemoryPool& memory_;
  const Path& path_;
  Duration patience_;
  size_t failures_ = 0;
  base::Signal has_failed_{thread_};
  std::string trouble_;
};

std::unique_ptr<Store> ModelStore::link(Thread& thread, base::MemoryPool& memory, const Path& path, Duration patience) {
  return std::make_unique<Link>(*this, thread, memory, path, patience);
}

void ModelStore::go_down(Duration span) {
  world_.trace("the store is down for {} ms", span / 1ms);
  world_.count(Event::store_outages);
  down_until_ = world_.disturb_until(std::max(down_until_, world_.now() + span));
  for (auto& entry : leases_) entry.second.end = down_until_ + entry.second.length;
}

LeaseId ModelStore::grant(Duration length) {
  leases_[++last_lease_] = {length, world_.now() + length};
  expire(last_lease_);
  return last_lease_;
}

bool ModelStore::renew(LeaseId lease) {
  if (leases_.contains(lease)) leases_[lease].end = std::max(leases_[lease].end, world_.now() + leases_[lease].length);
  return leases_.contains(lease);
}

void ModelStore::expire(LeaseId lease) {
  if (!leases_.contains(lease)) return;
  if (leases_[lease].end > world_.now()) return world_.at(leases_[lease].end, [this, lease] { expire(lease); });
  world_.count(Event::lapsed_leases);
  revoke(lease);
}

bool ModelStore::revoke(LeaseId lease) {
  if (leases_.erase(lease) == 0) return false;
  fleet::Transaction ending;
  for (const auto& [key, of_key] : leases_of_keys_) {
    if (of_key == lease) ending.changes[key] = {};
  }
  commit(ending);
  return true;
}

Store::Committed ModelStore::commit(const fleet::Transaction& transaction) {
  for (const auto& [key, revision] : transaction.unless_changed) {
    if ((entries_.contains(key) ? entries_[key].revision : 0) != revision) return {Store::Outcome::refused};
  }
  for (const auto& entry : transaction.changes) {
    if (entry.second.lease != 0 && !leases_.contains(entry.second.lease)) return {Store::Outcome::refused};
  }
  ++revision_;
  for (const auto& [key, change] : transaction.changes) apply(key, change);
  for (const Task& wake : watchers_) wake();
  return {Store::Outcome::done, revision_};
}

void ModelStore::apply(const std::string& key, const fleet::Transaction::Change& change) {
  world_.trace("store: {} {} at {}", change.value ? "put" : "delete", key, revision_);
  if (change.value && key.ends_with("/view")) world_.count(Event::fleet_views);
  if (change.value && key.ends_with("/leader")) world_.count(Event::elections);
  if (change.value && key.ends_with("/era")) world_.count(Event::expulsions);
  const fleet::Entry entry = change.value ? fleet::Entry{*change.value, revision_} : fleet::Entry();
  history_.push_back({revision_, key, entry});
  entries_[key] = entry;
  leases_of_keys_[key] = change.lease;
  if (!change.value) entries_.erase(key);
}

Store::Listing ModelStore::list(const std::string& prefix) const {
  Store::Listing listing{.revision = revision_};
  for (auto entry = entries_.lower_bound(prefix); entry != entries_.end() && entry->first.starts_with(prefix); ++entry)
    listing.entries.insert(*entry);
  return listing;
}

}  // namespace ketamux::simulation
