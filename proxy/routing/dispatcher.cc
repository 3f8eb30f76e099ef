#include "proxy/routing/dispatcher.h"

#include <algorithm>
#include <utility>

namespace ketamux::routing {
namespace {

bool is_routed_to(const std::string& pool, const conf::Config& config, std::string_view key) {
  const size_t index = config.route(key);
  return index != conf::Config::kNoPool && config.pools[index].name == pool;
}

}  // namespace

Dispatcher::Dispatcher(net::ThreadContext& thread, Bell& bell, Board<Directory>& board)
    : thread_(thread),
      bell_(bell),
      board_(board),
      worker_(bell.join([this] { thread_.loop.post([this] { refresh(); }); })),
      sweep_timer_(thread.loop.make_timer([this] { sweep(); })) {
  adopt(board_.newest());
}

void Dispatcher::take_news() {
  rings_heard_ = bell_.rings();
  if (board_.version() != directory_->version) adopt(board_.newest());
  for (const auto& entry : routers_) entry.second->links().refresh();
}

void Dispatcher::adopt(std::shared_ptr<const Directory> directory) {
  const std::shared_ptr<const Directory> before = std::exchange(directory_, std::move(directory));
  auto known = std::exchange(routers_, {});
  for (const auto& [name, shared] : directory_->pools) {
    auto found = known.extract(name);
    routers_[name] = found ? std::move(found.mapped()) : std::make_unique<Router>(thread_, worker_, shared);
  }
  for (auto& entry : known) {
    retired_.emplace_back(std::move(entry.second))->links().retire();
    sweep_timer_->start({});
  }
  by_index_.clear();
  for (const conf::Pool& pool : config().pools) by_index_.push_back(routers_.at(pool.name).get());
  open_entrances();

  // A key can leave a whole pool, just as it can leave one backend.
  for (const auto& entry : routers_) {
    entry.second->links().doubt_writes([&](const Request& write) {
      return is_routed_to(entry.first, *before->config, write.key()) &&
             !is_routed_to(entry.first, config(), write.key());
    });
  }
  board_.adopted();
}

void Dispatcher::open_entrances() {
  for (const conf::Address& address : config().listen) entrances_[address.text()].pool.reset();
  for (const conf::Pool& pool : config().pools) {
    for (const conf::Address& address : pool.listen) entrances_[address.text()].pool = pool.name;
  }
  const bool has_only_default = config().routes.size() == 1 && config().routes[0].prefix.empty();
  for (auto& [address, entrance] : entrances_) {
    const size_t pool =
        config().pool_named(entrance.pool.value_or(std::string(has_only_default ? conf::kDefaultPool : "")));
    entrance.address = address;
    entrance.router = pool == conf::Config::kNoPool ? nullptr : by_index_[pool];
  }
}

void Dispatcher::sweep() {
  std::erase_if(retired_, [](const auto& router) {
    router->links().refresh();  // the pool may have ended in the middle of a hand-over
    return router->is_idle();
  });
  if (!retired_.empty()) sweep_timer_->start(std::chrono::milliseconds(50));
}

const Entrance* Dispatcher::entrance(const std::string& address) const {
  const auto found = entrances_.find(address);
  return found == entrances_.end() ? nullptr : &found->second;
}

std::vector<Router*> Dispatcher::routers_behind(const Entrance& entrance) const {
  if (entrance.router != nullptr) return {entrance.router};
  std::vector<Router*> routers;
  for (const conf::Route& route : config().routes) {
    if (!entrance.pool && std::ranges::count(routers, by_index_[route.pool]) == 0)
      routers.push_back(by_index_[route.pool]);
  }
  return routers;
}

}  // namespace ketamux::routing
