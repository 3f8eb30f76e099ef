#include "proxy/net/dns_resolver.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

#include "proxy/net/alarm.h"
#include "proxy/net/dns_hosts_file.h"
#include "proxy/net/dns_library.h"

namespace ketamux::net {
namespace {

using Answer = DnsChannel::Answer;

// So that a thousand names do not overflow a name server's socket.
constexpr size_t kMostLookupsAtOnce = 32;
// Some networks drop the questions for IPv6. This is RFC 8305's wait for the other family.
constexpr std::chrono::milliseconds kWaitForIpv6(50);
constexpr std::chrono::seconds kLongestUseOfChannel(1);

std::vector<Endpoint> in_order(std::vector<Endpoint> endpoints) {
  std::ranges::sort(endpoints, [](const Endpoint& one, const Endpoint& other) {
    return one.size() != other.size() ? one.size() < other.size()
                                      : std::memcmp(one.address(), other.address(), one.size()) < 0;
  });
  endpoints.erase(std::unique(endpoints.begin(), endpoints.end()), endpoints.end());
  return endpoints;
}

std::vector<Endpoint> find_locally(const std::string& host, uint16_t port) {
  if (const auto literal = Endpoint::literal(host, port)) return {*literal};
  return in_order(find_in_hosts_file(host, port));
}

// An answer that holds no address after all, such as a lone CNAME, becomes a denial, and a damaged one a failure.
void take_addresses(Answer& answer, int family, uint16_t port, std::vector<Endpoint>& endpoints) {
  if (answer.status != ARES_SUCCESS) return;
  hostent* found = nullptr;
  const auto size = static_cast<int>(answer.message.size());
  answer.status = family == AF_INET ? ares_parse_a_reply(answer.message.data(), size, &found, nullptr, nullptr)
                                    : ares_parse_aaaa_reply(answer.message.data(), size, &found, nullptr, nullptr);
  const std::unique_ptr<hostent, FreeWith<ares_free_hostent>> owner(found);
  if (answer.status != ARES_SUCCESS) return;
  if (found->h_addr_list[0] == nullptr) answer.status = ARES_ENODATA;
  for (char** address = found->h_addr_list; *address != nullptr; ++address) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    endpoints.push_back(*Endpoint::literal(inet_ntop(family, *address, text.data(), text.size()), port));
  }
}

void take_services(Answer& answer, Services& services) {
  if (answer.status != ARES_SUCCESS) return;
  ares_srv_reply* found = nullptr;
  answer.status = ares_parse_srv_reply(answer.message.data(), static_cast<int>(answer.message.size()), &found);
  const std::unique_ptr<ares_srv_reply, FreeWith<ares_free_data>> owner(found);
  for (const ares_srv_reply* each = found; each != nullptr; each = each->next) {
    if (*each->host != '\0') services.targets.emplace_back(each->host, each->port);  // the root means "no service"
  }
  if (answer.status == ARES_SUCCESS && services.targets.empty()) answer.status = ARES_ENODATA;
}

}  // namespace

void DnsResolver::resolve(const std::string& host, uint16_t port, Callback callback) {
  if (auto known = find_locally(host, port); !known.empty()) return callback({std::move(known)});
  waiting_.push_back({host, port, std::move(callback)});
  if (running_ < kMostLookupsAtOnce) tasks_.start(work_off_lookups());
}

base::Task<> DnsResolver::work_off_lookups() {
  for (++running_; !waiting_.empty();) {
    const Lookup lookup = std::move(waiting_.front());
    waiting_.pop_front();
    Resolution found = co_await ask_for_addresses(lookup.host, lookup.port);
    lookup.callback(std::move(found));
  }
  --running_;
}

base::Task<Resolution> DnsResolver::find_addresses(std::string host, uint16_t port) {
  Resolution found{find_locally(host, port)};
  if (found.endpoints.empty()) found = co_await ask_for_addresses(host, port);
  co_return found;
}

// So every lookup reaches the name servers, by the present /etc/resolv.conf.
std::shared_ptr<DnsChannel> DnsResolver::channel_for(const std::string& name) {
  if (asked_.contains(name) || loop_.now() - channel_made_ > kLongestUseOfChannel) {
    try {
      channel_ = std::make_shared<DnsChannel>(loop_, servers_);
      channel_made_ = loop_.now();
      asked_.clear();
    } catch (const std::runtime_error&) {
      return channel_;  // as when no descriptor is left; the next lookup tries again
    }
  }
  asked_.insert(name);
  return channel_;
}

base::Task<Resolution> DnsResolver::ask_for_addresses(std::string host, uint16_t port) {
  const auto channel = channel_for(host);
  auto ipv4 = channel->ask(host, ns_t_a);
  const auto ipv6 = channel->ask(host, ns_t_aaaa);
  co_await ipv4->has_come.wait();
  Resolution found;
  take_addresses(*ipv4, AF_INET, port, found.endpoints);
  Alarm patience(loop_);
  if (!ipv4->is_denial()) patience.set(kWaitForIpv6);
  co_await first_of(ipv6->has_come, patience);

  // The two searches may have ended at different names, of which only the earlier counts.
  const std::string name_with_ipv6 = ipv6->name();
  if (!name_with_ipv6.empty() && !ipv4->is_denial() && ipv4->name() != name_with_ipv6) {
    if (!found.endpoints.empty()) {
      const auto first = channel->ask_for_families(host);
      co_await first->has_come.wait();
      if (first->has_ipv4) co_return Resolution{in_order(std::move(found.endpoints))};
      if (!first->has_ipv6) co_return Resolution{.error = "the name servers contradict themselves"};
      found.endpoints.clear();
    }
    ipv4 = channel->ask(name_with_ipv6, ns_t_a);
    co_await ipv4->has_come.wait();
    take_addresses(*ipv4, AF_INET, port, found.endpoints);
  }

  take_addresses(*ipv6, AF_INET6, port, found.endpoints);
  if (ipv6->status != ARES_SUCCESS && !ipv6->is_denial()) found.unknown_family = AF_INET6;
  if (ipv4->status != ARES_SUCCESS && !ipv4->is_denial()) found.unknown_family = AF_INET;
  if (found.endpoints.empty()) found.error = found.unknown_family == AF_INET6 ? ipv6->error() : ipv4->error();
  found.endpoints = in_order(std::move(found.endpoints));
  co_return found;
}

base::Task<Services> DnsResolver::find_services(std::string name) {
  const auto channel = channel_for(name);
  const auto answer = channel->ask(name, ns_t_srv);
  co_await answer->has_come.wait();
  Services found;
  take_services(*answer, found);
  if (found.targets.empty()) found.error = answer->error();
  co_return found;
}

}  // namespace ketamux::net
