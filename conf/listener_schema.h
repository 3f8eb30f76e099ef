// The keys `listen`: that of the top level, and those of the pools.
#pragma once

#include <fmt/core.h>

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

class ListenerReader {
 public:
  // It adds to the config's admissions.
  explicit ListenerReader(Config& config) : config_(config) {}

  std::vector<Address> read(const Setting& setting) {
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

  // For a top level that has no `listen`, before any other is read.
  std::vector<Address> take_default() { return taken_ = {{"127.0.0.1", kMemcachedPort}}; }
  [[nodiscard]] const std::vector<Address>& all() const { return taken_; }

  // Once all keys are read. It gets the keys `tls` and `users_file`, if they are there.
  // Files that nothing uses would leave open a port that was meant to be closed.
  void check(const std::optional<Setting>& tls, const std::optional<Setting>& users) const {
    if (first_tls_ && !config_.tls) first_tls_->refuse("this needs the top-level 'tls', with 'cert' and 'key'");
    if (first_auth_ && config_.users_file.empty()) first_auth_->refuse("this needs the top-level 'users_file'");
    if (config_.tls && !first_tls_ && !config_.admin_tls)
      tls->refuse("nothing uses it: write a listener as {address: ..., tls: true}, or set 'admin_tls'");
    if (config_.tls && !first_tls_ && !config_.tls->ca.empty())
      tls->refuse("'client_ca' is for listeners with 'tls: true', and there is none");
    if (!config_.users_file.empty() && !first_auth_)
      users->refuse("nothing uses it: write a listener as {address: ..., auth: true}");
    for (auto& [address, admission] : config_.admissions)
      admission.knows_users = admission.needs_login || !config_.tls->ca.empty();
  }

 private:
  static constexpr size_t kMaxListeners = 1024;

  Address read_one(const Setting& item) {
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

  Config& config_;
  std::vector<Address> taken_;
  std::optional<Setting> first_tls_;
  std::optional<Setting> first_auth_;
};

}  // namespace ketamux::conf
