#include "proxy/app/process/reload_plan.h"

#include "conf/changes.h"

namespace ketamux::process {

ReloadPlan plan_reload(const conf::File& file, conf::Stamps& stamps, const conf::Config& running,
                       const std::weak_ptr<const Sockets>& open) {
  if (file.path.empty()) throw std::runtime_error("ketamux was started without a file");
  const auto config = std::make_shared<const conf::Config>(conf::load_to_serve(file, stamps));
  conf::check_reloadable(running, *config);
  admin::Guard guard(*config);
  const auto sockets = open.lock();
  if (!sockets) throw std::runtime_error("the ports are closed");
  return {config, std::move(guard), sockets_for(*config, *sockets)};
}

}  // namespace ketamux::process
