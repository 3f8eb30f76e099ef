#include "proxy/app/process/chosen_view_source.h"

#include <sys/utsname.h>

namespace ketamux::process {
namespace {

std::string default_member_name(const conf::Address& admin) {
  utsname machine{};
  uname(&machine);
  return fmt::format("{}:{}", machine.nodename, admin.is_path() ? admin.host : std::to_string(admin.port));
}

}  // namespace

ChosenViewSource::ChosenViewSource(net::EventLoop& loop, control::Pools& pools, const control::ConfigPtr& config,
                                   const control::Inheritance& inheritance)
    : view_maker_(loop), ring_builder_(loop) {
  const control::Offloaders offloaders{view_maker_, ring_builder_};
  if (!config->fleet) {
    standalone_ = std::make_unique<control::Standalone>(pools, offloaders, config, inheritance);
    return;
  }
  store_ = std::make_unique<etcd::EtcdStore>(loop, pools.memory(), pools.context().resolver, *config->fleet);
  member_ = std::make_unique<fleet::Member>(pools, offloaders, *store_, config, inheritance,
                                            default_member_name(config->admin));
}

}  // namespace ketamux::process
