// The whole process: its start, its reloads and its end.
#pragma once

#include "proxy/admin/admin_server.h"
#include "proxy/net/dns_resolver.h"
#include "proxy/process/government.h"
#include "proxy/process/reload_plan.h"
#include "proxy/process/takeover.h"
#include "proxy/process/takeover_offer.h"
#include "proxy/process/workers.h"
#include "proxy/state/state_folder.h"

namespace ketamux::process {

struct Options {
  std::string file;  // to reload from; empty if there is none
  bool takeover = false;
};

class Process {
 public:
  // Binds every port, or throws std::runtime_error.
  Process(const conf::Config& config, Options options);

  // Becomes the control thread, and returns when told to stop. Throws std::runtime_error if a takeover fails.
  void run();

 private:
  using Reloaded = std::function<void(const std::string& error)>;

  std::unique_ptr<Takeover> begin_takeover();
  control::Inheritance inherit();
  void on_predecessor_gone();
  void start_serving();
  void listen(std::function<void()> done);
  void offer_takeover(SocketPtr inherited);
  void reload(const Reloaded& done);
  void run_reload(const Reloaded& done);
  void apply(ReloadPlan plan, const Reloaded& done);
  void leave_ports_to_the_other_process();
  void on_signal(int signal);
  void stop(std::string_view why, worker::Worker::Heir heir);
  void finish();

  Options options_;
  std::shared_ptr<const conf::Config> config_;
  net::EventLoop loop_;
  std::unique_ptr<Takeover> takeover_;
  bool is_dismissed_ = false;
  std::shared_ptr<const Sockets> sockets_;  // null once stopping
  stats::ProxyStats stats_;
  base::MemoryBudget memory_;
  HeapTrimmer trimmer_;
  DescriptorReserve reserve_;
  net::ThreadContext control_;
  net::DnsResolver resolver_;
  control::Events events_;
  admin::ReloadStatus reloads_;
  control::Pools pools_;
  std::unique_ptr<state::StateFolder> state_folder_;  // null if there is none, or a successor has it
  Government government_;
  admin::AdminServer admin_;
  admin::SharedJob<std::string> reload_job_;  // its result is the error
  net::BackgroundThread reload_planner_;
  bool is_planning_ = false;
  std::optional<TakeoverOffer> offer_;
  std::vector<net::Event> signals_;
  std::unique_ptr<net::Timer> deadline_;
  size_t finished_workers_ = 0;
  bool is_finishing_ = false;
  Workers workers_;
};

}  // namespace ketamux::process
