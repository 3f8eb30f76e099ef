#include "conf/listener_schema.h"

#include <fmt/core.h>

#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxListeners = 1024;

}  // namespace

std::vector<Address> ListenerReader::read(const Setting& setting) {
  std::vector<Address> listeners;
  for (const Setting& item : setting.items()) {
    if (taken_.size() == kMaxListeners) item.refuse(fmt::format("more than {} addresses", kMaxListeners));
    const Address& address = listeners.emplace_back(read_one(item));
    if (std::ranges::count(taken_, address) != 0) item.refuse("duplicate address " + address.text());
    taken_.push_back(address);
  }
  if (listeners.empty()) setting.refuse("give at least one address");
  return listeners;
}

Address ListenerReader::read_one(const Setting& item) {
  if (!item.is(Node::Kind::map)) return item.as(parse_address, kMemcachedPort);
  std::optional<Address> address;
  std::optional<unsigned> mode;
  Admission admission;
  const auto read_need = [](const Setting& s, std::optional<Setting>& first) {
    if (!first && s.as(parse_flag)) first = s;
    return s.as(parse_flag);
  };
  item.read({{"address", [&](const Setting& s) { address = s.as(parse_address, kMemcachedPort); }},
             {"tls", [&](const Setting& s) { admission.needs_tls = read_need(s, first_tls_); }},
             {"mode", [&](const Setting& s) { mode = s.as(parse_mode); }},
             {"auth", [&](const Setting& s) { admission.needs_login = read_need(s, first_auth_); }}});
  if (!address) item.refuse("this listener has no 'address'");
  if (mode && !address->is_path()) item.refuse("only a Unix socket has a 'mode'");
  if (mode) config_.socket_modes[address->text()] = *mode;
  if (admission.needs_tls || admission.needs_login) config_.admissions[address->text()] = admission;
  return *address;
}

// Files that nothing uses would leave open a port that was meant to be closed.
void ListenerReader::check(const std::optional<Setting>& tls, const std::optional<Setting>& users) const {
  if (first_tls_ && !config_.tls) first_tls_->refuse("this needs the top-level 'tls', with 'cert' and 'key'");
  if (first_auth_ && config_.users_file.empty()) first_auth_->refuse("this needs the top-level 'users_file'");
  if (config_.tls && !first_tls_ && !config_.admin_tls)
    tls->refuse("nothing uses it: write a listener as {address: ..., tls: true}, or set 'admin_tls'");
  if (config_.tls && !first_tls_ && !config_.tls->ca.empty())
    tls->refuse("'client_ca' is for listeners with 'tls: true', and there is none");
  if (!config_.users_file.empty() && !first_auth_)
    users->refuse("nothing uses it: write a listener as {address: ..., auth: true}");
}

}  // namespace ketamux::conf
