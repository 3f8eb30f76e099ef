#include "tests/simulation/model_store.h"

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"

namespace ketamux::simulation {

using fleet::Store;

class ModelStore::Link final : public Store {
 public:
  Link(ModelStore& store, Thread& thread, base::MemoryPool& memory, const Path& path, Duration lease)
      : store_(store), world_(store.world_), thread_(thread), memory_(memory), path_(path), lease_(lease) {}

  base::Task<std::optional<Entry>> read_view() override {
    return call<std::optional<Entry>>(std::nullopt, [&store = store_] { return store.views_.back(); });
  }
  base::Task<Outcome> write_view(Entry entry) override {
    return call<Outcome>(Outcome::unknown, [&store = store_, entry] { return store.write(entry); });
  }
  base::Task<> watch_view(const std::function<void()>& on_change) override {
    net::Alarm has_changes(thread_, {});
    const Watcher watcher(store_, [&] { has_changes.set(delay()); });
    for (const size_t failures = failures_; failures == failures_;) {
      co_await first_of(has_changes, has_failed_);
      has_changes.lower();
      if (world_.now() >= mended_at()) on_change();
    }
  }
  base::Task<bool> keep_report(uint64_t member, std::string report) override {
    return call<bool>(false, [&store = store_, member, report, lease = lease_] {
      store.reports_[member] = {report, store.world_.now() + lease};
      return true;
    });
  }
  base::Task<> drop_report(uint64_t member) override {
    auto dropping = call<bool>(false, [&store = store_, member] { return store.reports_.erase(member) != 0; });
    co_await dropping;
  }
  base::Task<std::optional<std::vector<std::string>>> list_reports() override {
    return call<std::optional<std::vector<std::string>>>(std::nullopt, [&store = store_] {
      std::vector<std::string> reports;
      for (const auto& entry : store.reports_) {
        if (entry.second.second > store.world_.now()) reports.push_back(entry.second.first);
      }
      return reports;
    });
  }

  void set_access(conf::Access /*access*/) override {}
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
    net::Alarm deadline(thread_, lease_ / 4);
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
  Duration lease_;
  size_t failures_ = 0;
  base::Signal has_failed_{thread_};
  std::string trouble_;
};

std::unique_ptr<Store> ModelStore::link(Thread& thread, base::MemoryPool& memory, const Path& path, Duration lease) {
  return std::make_unique<Link>(*this, thread, memory, path, lease);
}

void ModelStore::go_down(Duration span) {
  world_.trace("the store is down for {} ms", span / 1ms);
  world_.count(Event::store_outages);
  down_until_ = world_.disturb_until(std::max(down_until_, world_.now() + span));
}

void ModelStore::restore() {
  world_.trace("the store is restored from a backup");
  world_.count(Event::store_restores);
  Store::Entry backup = world_.one_of(views_);
  views_.push_back(std::move(backup));
  reports_.clear();
}

Store::Outcome ModelStore::write(const Store::Entry& entry) {
  if (entry.revision != views_.back().revision) return Store::Outcome::refused;
  world_.trace("store: a new view");
  world_.count(Event::fleet_views);
  views_.push_back({entry.value, std::to_string(views_.size())});
  for (const Task& wake : watchers_) wake();
  return Store::Outcome::done;
}

}  // namespace ketamux::simulation
