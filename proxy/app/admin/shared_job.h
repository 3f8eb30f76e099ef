// A slow job that many may ask for at once, such as a reload or a page of metrics.
//
// One run is under way at a time. All who ask meanwhile share the next, so nobody gets the result of a run that began
// before they asked.
#pragma once

#include <functional>
#include <utility>
#include <vector>

namespace ketamux::admin {

template <typename Result>
class SharedJob {
 public:
  using Done = std::function<void(const Result&)>;

  // `run` calls its argument once, now or later.
  explicit SharedJob(std::function<void(const Done&)> run) : run_(std::move(run)) {}

  // Each `done` is called once, in the order of asking.
  void ask(Done done) {
    waiting_.push_back(std::move(done));
    run_if_due();
  }

  // For the next run.
  [[nodiscard]] size_t waiting() const { return waiting_.size(); }

  // Gives `result` to all who still wait. The run that is under way then answers nobody.
  void cancel(const Result& result) {
    for (const Done& done : std::exchange(served_, {})) done(result);
    for (const Done& done : std::exchange(waiting_, {})) done(result);
  }

 private:
  void run_if_due() {
    if (is_running_ || waiting_.empty()) return;
    is_running_ = true;
    served_.swap(waiting_);
    run_([this](const Result& result) {
      for (const Done& done : std::exchange(served_, {})) done(result);
      is_running_ = false;
      run_if_due();
    });
  }

  std::function<void(const Done&)> run_;
  bool is_running_ = false;
  std::vector<Done> served_;  // by the run that is under way
  std::vector<Done> waiting_;
};

}  // namespace ketamux::admin
