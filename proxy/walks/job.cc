#include "proxy/walks/job.h"

#include "proxy/net/alarm.h"

namespace ketamux::walks {
namespace {

// A key's coroutines and calls take a few KiB, and clients come first.
constexpr size_t kFreeBytesPerKey = size_t{64} << 10;

}  // namespace

JobRunner::JobRunner(pool::ViewKeeper& keeper, pool::WriteTally& write_tally, OpenRequests& requests)
    : keeper_(keeper), write_tally_(write_tally), requests_(requests) {
  if (keeper.worker().number != 0) return;
  const auto start = alive_.guard([this](const std::shared_ptr<Job>& job, const std::function<void()>& done) {
    if (!keeper_.is_retired()) tasks_.start(run(job, done));
  });
  keeper.state().jobs.send_to([&loop = keeper.worker().thread.loop, start](auto job, auto done) {
    loop.post([start, job = std::move(job), done = std::move(done)] { start(job, done); });
  });
}

JobRunner::~JobRunner() {
  if (keeper_.worker().number == 0) keeper_.state().jobs.send_to(nullptr);
}

base::Task<> JobRunner::run(std::shared_ptr<Job> job, std::function<void()> done) {
  for (size_t next = 0; next < job->size();) {
    if (keeper_.is_retired()) co_return;
    const Workplace place{keeper_, *front_, write_tally_, requests_};
    size_t open = std::clamp<size_t>(memory().free() / kFreeBytesPerKey, 1, job->size() - next);
    base::Signal all_ended(keeper_.worker().thread.loop);
    base::TaskGroup keys;
    for (const size_t end = next + open; next < end; ++next) keys.start(run_one(*job, place, next, open, all_ended));
    co_await all_ended.wait();
  }
  const auto& counters = keeper_.worker().counters;
  job->client_requests = counters.get(stats::Proxy::gets) + counters.get(stats::Proxy::sets);
  done();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): a coroutine takes its memory from `this`
base::Task<> JobRunner::run_one(Job& job, const Workplace& place, size_t index, size_t& open, base::Signal& all_ended) {
  co_await job.run(place, index);
  if (--open == 0) all_ended.raise();
}

base::Task<bool> JobSender::run(std::shared_ptr<Job> job, net::Duration patience) {
  base::Signal has_ended(thread_.loop);
  const base::Alive alive;
  pool_->jobs.ask(std::move(job), [&loop = thread_.loop, raise = alive.guard([&has_ended] { has_ended.raise(); })] {
    loop.post(raise);
  });
  net::Alarm deadline(thread_.loop, patience);
  co_await first_of(has_ended, deadline);
  co_return has_ended.is_raised();
}

}  // namespace ketamux::walks
