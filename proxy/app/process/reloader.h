// Reads the file anew, one reload at a time: when asked, and with `watch_config` when it or one that it names changes.
#pragma once

#include "conf/load.h"
#include "proxy/app/admin/figures.h"
#include "proxy/app/admin/guard.h"
#include "proxy/app/admin/shared_job.h"
#include "proxy/app/process/sockets.h"
#include "proxy/app/process/unfinished_files.h"
#include "proxy/net/background_thread.h"

namespace ketamux::process {

// What the first half of a reload makes: all that can fail or wait, on the disk or on DNS. None of it is in use yet.
struct ReloadPlan {
  std::shared_ptr<const conf::Config> config;
  admin::Guard guard;
  Sockets sockets;
};

class Reloader {
 public:
  // Gets why it was refused, or an empty text.
  using Done = std::function<void(const std::string& error)>;

  struct Target {
    const control::ConfigPtr& running_file;
    const std::shared_ptr<const Sockets>& open_sockets;
    std::function<void(const ReloadPlan&, const Done&)> apply;
  };

  // `stamps` are those of the files that the running config was read from.
  Reloader(net::Loop& loop, control::Events& events, stats::Audit& audit, admin::ReloadStatus& status, Target target,
           conf::File file, conf::Stamps stamps);

  // For the admin port, which writes to the audit itself, and for a retry.
  void reload(const Done& done);
  void reload_for(std::string who, const Done& done);
  // Refuses every reload from now on.
  void stop() { is_stopping_ = true; }
  // Once the loop has ended. False if a read of a file is under way: that may never end, so this cannot be destroyed.
  bool close();

 private:
  void run(const Done& done);
  void look_at_files();
  void offload(std::function<void()> work, std::function<void()> then);

  control::Events& events_;
  stats::Audit& audit_;
  admin::ReloadStatus& status_;
  Target target_;
  const conf::File file_;
  conf::Stamps loaded_;     // at the last attempt, whether or not it was refused
  conf::Stamps last_seen_;  // so that a file which is being written is left alone
  admin::SharedJob<std::string> job_;
  std::unique_ptr<net::Timer> watch_timer_;
  size_t looks_since_attempt_ = 0;
  size_t offloaded_ = 0;
  bool is_stopping_ = false;
  std::optional<UnfinishedFiles> unfinished_;  // with `watch_config`; only disk_ touches it
  net::BackgroundThread disk_;
};

}  // namespace ketamux::process
