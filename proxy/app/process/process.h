// The whole process: its start, its reloads and its end.
#pragma once

#include "proxy/app/admin/admin_server.h"
#include "proxy/app/process/chosen_view_source.h"
#include "proxy/app/process/reload_port.h"
#include "proxy/app/process/service_manager.h"
#include "proxy/app/process/takeover.h"
#include "proxy/app/process/takeover_offer.h"
#include "proxy/app/process/workers.h"
#include "proxy/control/discovery/discoverer.h"
#include "proxy/control/state/state_folder.h"

namespace ketamux::process {

struct Options {
  conf::File file;  // to reload from; its path is empty if there is none
  conf::Stamps stamps;
  bool takeover = false;
};

void configure_log(const conf::Log& settings);

class Process final : private Reloader::Target {
 public:
  // Binds every port, or throws std::runtime_error.
  Process(const conf::Config& config, Options options);

  // Becomes the control thread, and returns when told to stop. Throws std::runtime_error if a takeover fails.
  void run();

 private:
  [[nodiscard]] control::ConfigPtr running_file() const override { return discoverer_.file(); }
  [[nodiscard]] std::weak_ptr<const Sockets> open_sockets() const override { return sockets_; }
  void apply(const ReloadPlan& plan, const Reloader::Done& done) override;

  // With the discovered backends.
  [[nodiscard]] const conf::Config& config() const { return *discoverer_.expanded(); }
  std::unique_ptr<Takeover> begin(const conf::Config& file, bool takes_over);
  ChosenViewSource choose_view_source();
  void take_over();
  void take_over_as_member();
  void start_serving(SocketPtr meeting = nullptr);
  void listen(std::function<void()> done);
  void offer_takeover(SocketPtr inherited);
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
  std::exception_ptr failure_;          // of the takeover
  ServiceManager service_manager_;
  std::shared_ptr<const Sockets> sockets_;  // null once stopping
  stats::ProxyStats stats_;
  DescriptorReserve reserve_;
  admin::ReloadStatus reloads_;
  bool is_leaving_ = false;  // told to stop, though it may serve a while yet
  control::Pools pools_;
  std::unique_ptr<state::StateFolder> state_folder_;  // null if there is none, or a successor has it
  ChosenViewSource view_source_;
  admin::AdminServer admin_;
  Reloader reloader_;
  ReloadPort reload_port_;
  std::vector<net::Event> signals_;
  std::unique_ptr<net::Timer> shutdown_delay_;
  std::unique_ptr<net::Timer> deadline_;
  size_t finished_workers_ = 0;
  bool is_finishing_ = false;
  Workers workers_;
  std::optional<TakeoverOffer> offer_;
};

}  // namespace ketamux::process
