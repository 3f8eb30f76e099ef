// The view source that the config asks for, with the store of its fleet if it has one.
#pragma once

#include "proxy/control/standalone.h"
#include "proxy/fleet/etcd/etcd_store.h"
#include "proxy/fleet/member.h"
#include "proxy/net/background_thread.h"

namespace ketamux::process {

class ChosenViewSource {
 public:
  ChosenViewSource(net::EventLoop& loop, control::Pools& pools, const control::ConfigPtr& config,
                   const control::Inheritance& inheritance);

  control::ViewSource& view_source() {
    return standalone_ ? static_cast<control::ViewSource&>(*standalone_) : *member_;
  }
  // For what the view source itself does not see to.
  void reconfigure(const conf::Config& config) {
    if (store_) store_->set_access(config.fleet->access);
  }
  // Null for a proxy that is in no fleet.
  fleet::Member* member() { return member_.get(); }

 private:
  net::BackgroundThread view_maker_;
  net::BackgroundThread ring_builder_;
  std::unique_ptr<control::Standalone> standalone_;
  std::unique_ptr<etcd::EtcdStore> store_;
  std::unique_ptr<fleet::Member> member_;
};

}  // namespace ketamux::process
