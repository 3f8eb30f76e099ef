#include "proxy/net/dns_resolver.h"

#include <event2/dns.h>

#include <algorithm>

#include "proxy/base/log.h"

namespace ketamux::net {

DnsResolver::~DnsResolver() {
  if (dns_ != nullptr) evdns_base_free(dns_, 0);
}

void DnsResolver::resolve(const std::string& host, uint16_t port, Callback callback) {
  if (dns_ == nullptr) {
    evdns_set_log_fn([](int is_warning, const char* message) {
      static log::Throttle throttle;
      if (is_warning != 0) throttle.warn("DNS: {}", message);
    });
    dns_ = evdns_base_new(loop_.base(), 0);
    if (servers_.empty())
      evdns_base_resolv_conf_parse(dns_, DNS_OPTION_SEARCH | DNS_OPTION_NAMESERVERS | DNS_OPTION_MISC,
                                   "/etc/resolv.conf");
    for (const std::string& server : servers_) evdns_base_nameserver_ip_add(dns_, server.c_str());
  }
  if (loop_.now() - hosts_read_at_ >= std::chrono::seconds(1)) {
    hosts_read_at_ = loop_.now();
    evdns_base_clear_host_addresses(dns_);
    evdns_base_load_hosts(dns_, "/etc/hosts");
  }
  evutil_addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_protocol = IPPROTO_TCP;
  Lookup& lookup = lookups_.emplace_back(Lookup{this, std::move(callback)});
  evdns_getaddrinfo(dns_, host.c_str(), std::to_string(port).c_str(), &hints, finish, &lookup);
}

void DnsResolver::finish(int error, evutil_addrinfo* found, void* lookup) {
  Resolution resolution;
  for (const evutil_addrinfo* info = found; info != nullptr; info = info->ai_next) {
    resolution.endpoints.emplace_back(info->ai_addr, info->ai_addrlen);
  }
  if (found != nullptr) evutil_freeaddrinfo(found);
  std::ranges::stable_sort(resolution.endpoints, {}, [](const Endpoint& e) { return e.family() != AF_INET; });
  if (resolution.endpoints.empty()) resolution.error = evutil_gai_strerror(error);

  auto* const done = static_cast<Lookup*>(lookup);
  const Callback callback = std::move(done->callback);
  done->resolver->lookups_.remove_if([&](const Lookup& each) { return &each == done; });
  callback(std::move(resolution));
}

}  // namespace ketamux::net
