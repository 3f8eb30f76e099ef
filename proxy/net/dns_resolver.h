// The real Resolver, which follows /etc/hosts and /etc/resolv.conf.
//
// It goes on to the next suffix of the search list only when the name servers deny a name. After a mere failure that
// could lead to another server, so the lookup fails.
#pragma once

#include <deque>
#include <set>

#include "proxy/base/task.h"
#include "proxy/net/dns_channel.h"
#include "proxy/net/resolver.h"

namespace ketamux::net {

struct Services {
  std::vector<std::pair<std::string, uint16_t>> targets;  // host names with no final dot, and ports
  std::string error;                                      // if there are none
};

class DnsResolver final : public Resolver {
 public:
  // With no `servers`, those of the system are used.
  DnsResolver(EventLoop& loop, base::MemoryPool& memory, const std::vector<std::string>& servers)
      : loop_(loop),
        memory_(memory),
        servers_(servers),
        channel_(std::make_shared<DnsChannel>(loop, servers)),
        channel_made_(loop.now()) {}

  void resolve(const std::string& host, uint16_t port, Callback callback) override;
  base::Task<Resolution> find_addresses(std::string host, uint16_t port);
  // By its SRV records.
  base::Task<Services> find_services(std::string name);

  [[nodiscard]] base::MemoryPool& memory() const { return memory_; }

 private:
  struct Lookup {
    std::string host;
    uint16_t port;
    Callback callback;
  };

  std::shared_ptr<DnsChannel> channel_for(const std::string& name);
  base::Task<Resolution> ask_for_addresses(std::string host, uint16_t port);
  base::Task<> work_off_lookups();

  EventLoop& loop_;
  base::MemoryPool& memory_;
  std::vector<std::string> servers_;
  std::shared_ptr<DnsChannel> channel_;
  Time channel_made_;
  std::set<std::string> asked_;  // of that channel
  std::deque<Lookup> waiting_;
  size_t running_ = 0;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::net
