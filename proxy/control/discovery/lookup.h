// Asks once who the members of an entry are: DNS for addresses or SRV records, or a cluster for its list.
#pragma once

#include "conf/config.h"
#include "proxy/net/dns_resolver.h"
#include "proxy/net/thread_context.h"

namespace ketamux::discovery {

struct Node {
  bool operator==(const Node&) const = default;

  conf::Address identity;  // its backend's name, and so what its keys follow
  conf::Address address;
  std::string host_name;  // for its certificate, if its address is a number
};

// What one lookup of an entry of `backends` has found.
struct LookupResult {
  std::vector<Node> members;
  std::string error;     // if there are none
  uint64_t version = 0;  // of a cluster's list
};

class Lookup {
 public:
  Lookup(net::ThreadContext& thread, net::DnsResolver& resolver) : thread_(thread), resolver_(resolver) {}

  // The arguments must outlast it.
  base::Task<LookupResult> run(const conf::Discovery& entry, const conf::Pool& pool);
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  base::Task<LookupResult> ask_cluster(const conf::Address& address, const conf::Pool& pool);

  net::ThreadContext& thread_;
  net::DnsResolver& resolver_;
  size_t failures_ = 0;  // chooses among a cluster's addresses
};

}  // namespace ketamux::discovery
