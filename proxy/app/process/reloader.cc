#include "proxy/app/process/reloader.h"

#include <future>

#include "conf/changes.h"

namespace ketamux::process {
namespace {

constexpr size_t kMostWaitingReloads = 64;
// It polls, because inotify does not follow a link that is swapped, nor a file system on the network.
constexpr std::chrono::milliseconds kWatchInterval(250);
// A refusal may have a cause that passes, such as a service that has no pods yet.
constexpr size_t kLooksBeforeRetry = 12;
constexpr const char* kStopping = "ketamux is stopping";

// A write may have begun since the watch found the files at rest.
void require_finished(const conf::Stamps& read, UnfinishedFiles& unfinished) {
  if (const auto path = unfinished.first_among(read)) throw std::runtime_error(*path + " is still being written");
  for (const auto& [path, stamp] : read) {
    if (conf::stamp_of(path) != stamp) throw std::runtime_error(path + " changed while it was read");
  }
}

// For any thread. `open` is weak so that a slow file keeps no port open after a stop. Throws std::runtime_error.
ReloadPlan plan_reload(const conf::File& file, conf::Stamps& stamps, const conf::Config& running,
                       const std::weak_ptr<const Sockets>& open, std::optional<UnfinishedFiles>& unfinished) {
  if (file.path.empty()) throw std::runtime_error("ketamux was started without a file");
  const auto config = std::make_shared<const conf::Config>(conf::load_to_serve(file, stamps));
  conf::check_reloadable(running, *config);
  admin::Guard guard(*config);
  if (running.watch_config && unfinished) require_finished(stamps, *unfinished);
  const auto sockets = open.lock();
  if (!sockets) throw std::runtime_error("the ports are closed");
  return {config, std::move(guard), sockets_for(*config, *sockets)};
}

}  // namespace

Reloader::Reloader(net::Loop& loop, control::Events& events, stats::Audit& audit, admin::ReloadStatus& status,
                   Target target, conf::File file, conf::Stamps stamps)
    : events_(events),
      audit_(audit),
      status_(status),
      target_(std::move(target)),
      file_(std::move(file)),
      loaded_(std::move(stamps)),
      job_([this](const Done& done) { run(done); }),
      watch_timer_(loop.make_timer([this] { look_at_files(); })),
      disk_(loop) {
  look_at_files();
}

void Reloader::reload(const Done& done) {
  if (is_stopping_) return done(kStopping);
  if (job_.waiting() == kMostWaitingReloads) return done("too many reloads wait for one that has not ended");
  job_.ask([this, done](const std::string& error) {
    ++(error.empty() ? status_.successes : status_.failures);
    done(error);
  });
}

void Reloader::reload_for(std::string who, const Done& done) {
  audit_.add(std::move(who), "a reload");
  reload(done);
}

void Reloader::run(const Done& done) {
  if (is_stopping_) return done(kStopping);
  const auto stamps = std::make_shared<conf::Stamps>();
  const auto plan = std::make_shared<std::packaged_task<ReloadPlan()>>(
      [this, stamps, running = target_.running_file, open = std::weak_ptr(target_.open_sockets)] {
        return plan_reload(file_, *stamps, *running, open, unfinished_);
      });
  const Done report = [this, done](const std::string& error) {
    const bool is_news = std::exchange(status_.error, error) != error || !target_.running_file->watch_config;
    if (is_news && !error.empty())
      events_.add(log::Level::warning, "reload refused, and nothing changed: " + error, {.cause = error});
    done(error);
  };
  offload([plan] { (*plan)(); },
          [this, plan, stamps, done, report] {
            if (is_stopping_) return done(kStopping);
            loaded_ = *stamps;
            looks_since_attempt_ = 0;
            try {
              target_.apply(plan->get_future().get(), report);
            } catch (const std::exception& error) {
              report(error.what());
            }
          });
}

void Reloader::look_at_files() {
  if (is_stopping_) return;
  if (!target_.running_file->watch_config || offloaded_ != 0) return watch_timer_->start(kWatchInterval);
  const auto seen = std::make_shared<conf::Stamps>(loaded_);
  offload(
      [this, seen] {
        for (auto& [path, stamp] : *seen) stamp = conf::stamp_of(path);
        if (!unfinished_) unfinished_.emplace();
        if (unfinished_->first_among(*seen)) seen->clear();
      },
      [this, seen] {
        const auto look_again = [this](const std::string& /*error*/) { watch_timer_->start(kWatchInterval); };
        const bool has_settled = std::exchange(last_seen_, *seen) == *seen && !seen->empty();
        const bool is_retry_due = !status_.error.empty() && ++looks_since_attempt_ >= kLooksBeforeRetry;
        if (has_settled && *seen != loaded_) {
          const auto changed = std::ranges::mismatch(*seen, loaded_).in1;
          return reload_for("a change of " + (changed == seen->end() ? file_.path : changed->first), look_again);
        }
        if (has_settled && is_retry_due) return reload(look_again);
        look_again("");
      });
}

void Reloader::offload(std::function<void()> work, std::function<void()> then) {
  ++offloaded_;
  disk_.run(std::move(work), [this, then = std::move(then)] {
    --offloaded_;
    then();
  });
}

bool Reloader::close() {
  job_.cancel(kStopping);
  return offloaded_ == 0;
}

}  // namespace ketamux::process
