// The whole process: its start, its reloads and its end.
#pragma once

#include "proxy/app/admin/admin_server.h"
#include "proxy/app/process/local_host.h"
#include "proxy/app/process/reload_port.h"
#include "proxy/app/process/service_manager.h"
#include "proxy/app/process/takeover.h"
#include "proxy/app/process/takeover_offer.h"
#include "proxy/app/process/workers.h"
#include "proxy/control/discovery/discoverer.h"
#include "proxy/control/state/state_folder.h"
#include "proxy/fleet/member.h"

namespace ketamux::process {

void configure_log(const conf::Log& settings);
std::vector<std::string> texts_of(const std::vector<conf::Address>& addresses);

class Process {
 public:
  // Binds every port, or throws std::runtime_error. It reloads from `file`, whose path is empty if there is none.
  Process(const conf::Config& config, conf::File file, conf::Stamps stamps, bool takes_over);

  // Becomes the control thread, and returns when told to stop. Throws std::runtime_error if a takeover fails.
  void run();

 private:
  // With the discovered backends.
  [[nodiscard]] const conf::Config& config() const { return *discoverer_.expanded(); }
  // Null for a proxy that is in no fleet.
  fleet::Member* member() { return dynamic_cast<fleet::Member*>(view_source_.get()); }
  std::unique_ptr<Takeover> begin(const conf::Config& file, bool takes_over);
  std::unique_ptr<control::ViewSource> choose_view_source();
  void take_over();
  void start_serving(SocketPtr meeting = nullptr);
  void listen(std::function<void()> done);
  void offer_takeover(SocketPtr inherited);
  void apply(const ReloadPlan& plan, const Reloader::Done& done);
  void reconfigure(std::string occasion, std::function<void()> done);
  void leave_to_successor();
  void on_signal(int signal);
  void begin_stopping();
  void stop(std::string_view why);
  void finish();

  net::EventLoop loop_;
  base::MemoryBudget memory_;
  HeapTrimmer trimmer_;
  net::ThreadContext control_;
  net::DnsResolver resolver_;
  control::Events events_;
  discovery::Discoverer discoverer_;
  std::unique_ptr<Takeover> takeover_;  // until this process serves
  ServiceManager service_manager_;
  std::shared_ptr<const Sockets> sockets_;  // null once stopping
  stats::ProxyStats stats_;
  DescriptorReserve reserve_;
  admin::ReloadStatus reloads_;
  bool is_leaving_ = false;  // told to stop, though it may serve a while yet
  const uint64_t seed_;
  LocalHost host_{seed_};
  control::Pools pools_;
  std::unique_ptr<state::StateFolder> state_folder_;  // null if there is none, or a successor has it
  net::BackgroundThread view_maker_{loop_};
  net::BackgroundThread ring_builder_{loop_};
  std::unique_ptr<fleet::Store> store_;  // of its fleet, if it has one
  std::unique_ptr<control::ViewSource> view_source_;
  admin::AdminServer admin_;
  Reloader reloader_;
  std::unique_ptr<net::Acceptor> reload_port_;
  std::vector<net::Event> signals_;
  std::unique_ptr<net::Timer> shutdown_delay_;
  std::unique_ptr<net::Timer> deadline_;
  size_t finished_workers_ = 0;
  bool is_finishing_ = false;
  Workers workers_;
  std::optional<TakeoverOffer> offer_;
};

}  // namespace ketamux::process
