// The governor that the config asks for, with the store of its fleet if it has one.
#pragma once

#include "proxy/control/alone.h"
#include "proxy/etcd/etcd_store.h"
#include "proxy/fleet/member.h"
#include "proxy/net/background_thread.h"

namespace ketamux::process {

class Government {
 public:
  Government(net::EventLoop& loop, control::Pools& pools, const control::ConfigPtr& config,
             const control::Inheritance& inheritance);

  control::Governor& governor() { return alone_ ? static_cast<control::Governor&>(*alone_) : *member_; }
  // For what the governor itself does not see to.
  void reconfigure(const conf::Config& config) {
    if (store_) store_->set_access(config.fleet->access);
  }
  // One of these two is null.
  control::Alone* alone() { return alone_.get(); }
  fleet::Member* member() { return member_.get(); }

 private:
  net::BackgroundThread view_maker_;
  net::BackgroundThread ring_builder_;
  std::unique_ptr<control::Alone> alone_;
  std::unique_ptr<etcd::EtcdStore> store_;
  std::unique_ptr<fleet::Member> member_;
};

}  // namespace ketamux::process
