// The folder `state_dir`: what a process finds there, and how it keeps it up to date. No trouble with it stops the
// proxy. Each is logged, and may cost misses at the next start.
#pragma once

#include <filesystem>

#include "proxy/control/view_source.h"
#include "proxy/net/background_thread.h"
#include "proxy/net/descriptor.h"

namespace ketamux::state {

class StateFolder {
 public:
  StateFolder(net::Loop& loop, control::Events& events, std::filesystem::path folder);

  // Reads what the last process left.
  control::Inheritance open(const conf::Config& config);
  // Saves each view from now on.
  void keep_up_with(control::Pools& pools, control::ViewSource& view_source);
  // For a clean stop, once the workers have ended. It waits for the disk.
  void close();
  // A successor has the state, and takes the folder when this is destroyed.
  void leave_to_successor();

 private:
  bool lock();
  control::SavedState read();
  void save_in_background();
  void warn(const std::string& trouble, std::string_view consequence);

  net::Loop& loop_;
  control::Events& events_;
  std::filesystem::path folder_;
  net::Descriptor lock_;
  control::Pools* pools_ = nullptr;  // null unless views are saved
  control::ViewSource* view_source_ = nullptr;
  bool is_behind_ = false;
  bool has_failed_to_lock_ = false;
  bool is_saving_ = false;
  std::string last_error_;
  std::unique_ptr<net::Timer> retry_;
  std::optional<net::BackgroundThread> writer_;
};

}  // namespace ketamux::state
