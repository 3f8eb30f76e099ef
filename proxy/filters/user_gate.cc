#include "proxy/filters/user_gate.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_keys.h"

namespace ketamux::filters {
namespace {

using conf::Tenant;
using protocol::Verb;

// A user who has been slower than its rate may catch up by so much at once.
constexpr std::chrono::milliseconds kBurst(100);
constexpr uint32_t kMostTurnsAtOnce = 64;

const Tenant& tenant_with_no_rights() {
  static const Tenant nobody{.rights = 0};
  return nobody;
}

std::string_view lack_of(unsigned rights) {
  if ((rights & Tenant::read) != 0) return "CLIENT_ERROR access denied: this user may not read\r\n";
  if ((rights & Tenant::write) != 0) return "CLIENT_ERROR access denied: this user may not write\r\n";
  if ((rights & Tenant::flush) != 0) return "CLIENT_ERROR access denied: this user may not flush\r\n";
  return "CLIENT_ERROR access denied: this user may not list keys\r\n";
}

constexpr std::string_view kNoRights = "CLIENT_ERROR access denied: this user may do nothing\r\n";
constexpr std::string_view kOtherPool = "CLIENT_ERROR access denied: not one of this user's pools\r\n";
constexpr std::string_view kOtherKey = "CLIENT_ERROR access denied: key is outside this user's prefixes\r\n";
constexpr std::string_view kOthersKeys = "CLIENT_ERROR access denied: a flush would take other users' keys\r\n";

}  // namespace

UserGate::UserGate(const Tenant* tenant, std::shared_ptr<stats::Account> account, const Listener& listener,
                   size_t worker)
    : tenant_(tenant != nullptr ? *tenant : tenant_with_no_rights()),
      account_(std::move(account)),
      counters_(account_->counters.of(worker)),
      listener_(listener) {
  if (account_->rate.exchange(tenant_.rate) != tenant_.rate) account_->paid_until = net::Time();
  if (tenant_.rate != 0) may_go_on_at_ = account_->paid_until.load() - kBurst;
  ++account_->clients;
  const auto is_own_pool = [this](const Destination* each) { return has_pool(each->settings->name); };
  const auto passes_on = [](const conf::Route& route) { return route.strip != 0 || !route.also.empty(); };
  const auto may_be_own_item = [](const std::string& prefix) {
    return !prefix.empty() && (protocol::kOwnPrefix.starts_with(prefix) || prefix.starts_with(protocol::kOwnPrefix));
  };
  const bool has_plain_routes = !listener.goes_by_routes() || std::ranges::none_of(listener.config().routes, passes_on);
  if (has_plain_routes && std::ranges::all_of(listener.destinations(), is_own_pool) &&
      std::ranges::none_of(tenant_.prefixes, may_be_own_item))
    plain_rights_ = tenant_.rights;
}

void UserGate::leave() {
  if (std::exchange(is_counted_, false)) --account_->clients;
}

bool UserGate::is_one_too_many() {
  for (uint32_t clients = account_->clients; is_counted_ && clients > tenant_.clients;) {
    if (!account_->clients.compare_exchange_weak(clients, clients - 1)) continue;
    is_counted_ = false;
    count(stats::User::refused_clients);
    return true;
  }
  return false;
}

unsigned UserGate::rights_for(const protocol::Command& command) {
  if (command.verb == Verb::flush_all) return Tenant::flush;
  if (command.verb == Verb::stats) {
    if (command.line == protocol::kMetadump || command.line == protocol::kMgdump) return Tenant::list;
    return command.key == "reset" ? Tenant::flush : 0;
  }
  if (command.effect == protocol::Effect::reads) return Tenant::read;
  const bool counts = command.verb == Verb::incr || command.verb == Verb::decr || command.verb == Verb::ma;
  const bool gets_value = counts || is_retrieval(command.verb) || (command.verb == Verb::mg && flag_in(command, 'v'));
  return gets_value ? Tenant::read | Tenant::write : Tenant::write;
}

std::string_view UserGate::refusal(const protocol::Command& command) const {
  if (!command.answer.empty() || command.verb == Verb::quit) return {};
  if (tenant_.rights == 0) return kNoRights;
  if (const unsigned lacking = rights_for(command) & ~tenant_.rights) return lack_of(lacking);
  if (command.verb == Verb::stats) return {};
  if (command.verb == Verb::flush_all) {
    const auto is_own_pool = [this](const Destination* each) { return has_pool(each->settings->name); };
    if (!tenant_.has_all_keys()) return kOthersKeys;
    return std::ranges::any_of(listener_.destinations(), is_own_pool) ? "" : kOtherPool;
  }
  const bool writes = command.effect != protocol::Effect::reads;
  if (!is_retrieval(command.verb) || command.binary.is_set) return refusal_of_key(command.key, writes);
  for (std::string_view rest = command.key; !rest.empty();) {
    const std::string_view key = protocol::next_key(rest);
    if (key.empty() || plainly_admits(key, Tenant::read)) continue;
    if (const std::string_view error = refusal_of_key(key, writes); !error.empty()) return error;
  }
  return {};
}

std::string_view UserGate::later_refusal(std::string_view written, bool writes) {
  const unsigned right = writes ? Tenant::write : Tenant::read;
  if (written.empty() || plainly_admits(written, right)) return {};
  const std::string_view error = (tenant_.rights & right) == 0 ? lack_of(right) : refusal_of_key(written, writes);
  if (!error.empty()) count(stats::User::refusals);
  return error;
}

std::string_view UserGate::refusal_of_key(std::string_view written, bool writes) const {
  if (!has_key(written.substr(listener_.prefix_of(written).size()))) return kOtherKey;
  const Destination* const destination = listener_.destination_of(written);
  if (destination == nullptr) return {};
  if (!has_pool(destination->settings->name)) return kOtherPool;
  if (!writes || !listener_.goes_by_routes()) return {};
  const auto is_own_pool = [this](const std::string& name) { return has_pool(name); };
  return std::ranges::all_of(listener_.config().route_of(written)->also, is_own_pool) ? "" : kOtherPool;
}

// The proxy's own items name the keys of all users.
bool UserGate::has_key(std::string_view stored) const {
  return conf::has_prefix(stored, tenant_.prefixes) && (!protocol::is_own_item(stored) || tenant_.has_all_keys());
}

bool UserGate::may_list(std::string_view pool, std::string_view stored_key) const {
  return (tenant_.rights & Tenant::list) != 0 && has_pool(pool) && has_key(stored_key);
}

// A millisecond's worth at a time, so that a user at its limit sends a steady trickle, behind which nobody waits long.
[[gnu::noinline]] bool UserGate::take_more_turns(net::Time now) {
  pay(now);
  if (now < may_go_on_at_ && !is_hurried_) return false;
  turns_left_ = turns_ = tenant_.rate == 0 ? UINT32_MAX : std::clamp(tenant_.rate / 1000, 1U, kMostTurnsAtOnce);
  return true;
}

// Each client pays afterwards, and then waits behind all of the user's earlier payments. So they take turns.
void UserGate::pay(net::Time now) {
  const uint32_t keys = std::exchange(turns_, 0) - std::exchange(turns_left_, 0);
  count(stats::User::requests, keys);
  if (tenant_.rate == 0 || keys == 0) return;
  const net::Duration price = net::Duration(std::chrono::seconds(keys)) / tenant_.rate;
  net::Time before = account_->paid_until;
  while (!account_->paid_until.compare_exchange_weak(before, std::max(before, now) + price)) {
  }
  may_go_on_at_ = std::max(before, now) + price - kBurst;
}

}  // namespace ketamux::filters
