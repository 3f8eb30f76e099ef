// Keeps track of where a backend's address leads. A resolver that is slow or fails changes nothing that is known.
#pragma once

#include "conf/address.h"
#include "proxy/base/alive.h"
#include "proxy/net/loop.h"
#include "proxy/net/resolver.h"

namespace ketamux::control {

class NameWatch {
 public:
  // `known` is what an earlier watch of the address found. `on_answer` is called after each lookup.
  NameWatch(net::Loop& loop, net::Resolver& resolver, conf::Address address, std::vector<net::Endpoint> known,
            std::function<void()> on_answer);

  void set_interval(net::Duration interval);
  void look_up();

  // False for a number or a path.
  [[nodiscard]] bool is_name() const { return is_name_; }
  [[nodiscard]] bool has_an_answer() const { return !endpoints_.empty() || !error_.empty(); }
  // Of the last lookup that found any.
  [[nodiscard]] const std::vector<net::Endpoint>& endpoints() const { return endpoints_; }
  // Whether that lookup has shown that the name does not lead there.
  [[nodiscard]] bool rules_out(const net::Endpoint& endpoint) const;
  // Of one family, which suggests several servers.
  [[nodiscard]] bool has_several_addresses() const;
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void take(net::Resolution resolution);

  net::Resolver& resolver_;
  conf::Address address_;
  std::function<void()> on_answer_;
  std::vector<net::Endpoint> endpoints_;
  std::string error_;
  int unknown_family_ = AF_UNSPEC;
  bool is_name_;
  bool is_looking_ = false;
  net::Duration interval_{};
  std::unique_ptr<net::Timer> timer_;
  base::Alive alive_;
};

}  // namespace ketamux::control
