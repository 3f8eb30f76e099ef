#include "tests/simulation/batch.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

namespace ketamux::simulation {
namespace {

constexpr unsigned kMostSecondsForOneRun = 60;
constexpr size_t kMostJobs = 256;

// In memory that the children share.
struct Progress {
  std::atomic<uint64_t> next;
  std::array<std::atomic<uint64_t>, kMostJobs> playing;
  std::array<std::atomic<size_t>, kEventNames.size()> coverage;
};

Coverage play_one(const Batch& batch, uint64_t number) {
  name_run(fmt::format("{} {}", batch.label, number));
  World world(number, batch.count == 1, batch.traced_key);
  batch.play(world, number);
  world.count(Event::runs);
  return world.coverage();
}

pid_t start_child(const Batch& batch, Progress& progress, size_t job) {
  std::fflush(stdout);
  const pid_t child = fork();
  require(child >= 0, "cannot fork: {}", std::strerror(errno));
  if (child != 0) return child;
  for (uint64_t number = 0; (number = progress.next.fetch_add(batch.step)) < batch.first + batch.count;) {
    progress.playing[job] = number;
    alarm(kMostSecondsForOneRun);
    const Coverage coverage = play_one(batch, number);
    for (size_t i = 0; i < coverage.size(); ++i) progress.coverage[i] += coverage[i];
  }
  std::exit(0);  // not _Exit, so that a sanitizer looks for leaks
}

}  // namespace

BatchResult play_batch(const Batch& batch) {
  if (batch.count == 1) return {play_one(batch, batch.first)};
  void* const shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "cannot map memory: {}", std::strerror(errno));
  Progress& progress = *new (shared) Progress{batch.first};

  BatchResult result;
  std::map<pid_t, size_t> jobs;
  for (size_t job = 0; job < std::min(batch.jobs, kMostJobs); ++job) jobs[start_child(batch, progress, job)] = job;
  int status = 0;
  for (pid_t child = 0; (child = wait(&status)) > 0;) {
    if (status == 0) continue;
    const size_t job = jobs.at(child);
    result.failed.push_back(progress.playing[job]);
    if (WIFSIGNALED(status))
      fmt::print("{} {} failed: {}\n", batch.label, result.failed.back(), strsignal(WTERMSIG(status)));
    if (batch.keeps_going) {
      jobs[start_child(batch, progress, job)] = job;
    } else {
      progress.next = batch.first + batch.count;
    }
  }
  std::ranges::copy(progress.coverage, result.coverage.begin());
  std::ranges::sort(result.failed);
  munmap(shared, sizeof(Progress));
  return result;
}

}  // namespace ketamux::simulation
