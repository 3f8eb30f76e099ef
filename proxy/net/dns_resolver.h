// The real Resolver, on evdns, which follows /etc/hosts and /etc/resolv.conf.
#pragma once

#include <list>

#include "proxy/net/event_loop.h"
#include "proxy/net/resolver.h"

struct evdns_base;
struct evdns_getaddrinfo_request;

namespace ketamux::net {

class DnsResolver final : public Resolver {
 public:
  // With no `servers`, those of the system are used.
  DnsResolver(EventLoop& loop, std::vector<std::string> servers) : loop_(loop), servers_(std::move(servers)) {}
  ~DnsResolver() override;
  DnsResolver(const DnsResolver&) = delete;
  DnsResolver& operator=(const DnsResolver&) = delete;

  void resolve(const std::string& host, uint16_t port, Callback callback) override;

 private:
  struct Lookup {
    DnsResolver* resolver;
    Callback callback;
  };

  static void finish(int error, evutil_addrinfo* found, void* lookup);

  EventLoop& loop_;
  std::vector<std::string> servers_;
  Time hosts_read_at_;
  evdns_base* dns_ = nullptr;  // made for the first name
  std::list<Lookup> lookups_;
};

}  // namespace ketamux::net
