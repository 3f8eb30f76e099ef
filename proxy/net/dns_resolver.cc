#include "proxy/net/dns_resolver.h"

#include <ares.h>
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

#include "proxy/net/alarm.h"

namespace ketamux::net {
namespace {

using Answer = DnsChannel::Answer;

// So that a thousand names do not overflow a name server's socket.
constexpr size_t kMostLookupsAtOnce = 32;
// Some networks drop the questions for IPv6. This is RFC 8305's wait for the other family.
constexpr std::chrono::milliseconds kWaitForIpv6(50);

std::vector<Endpoint> in_order(std::vector<Endpoint> endpoints) {
  std::ranges::sort(endpoints, [](const Endpoint& one, const Endpoint& other) {
    return one.size() != other.size() ? one.size() < other.size()
                                      : std::memcmp(one.address(), other.address(), one.size()) < 0;
  });
  endpoints.erase(std::unique(endpoints.begin(), endpoints.end()), endpoints.end());
  return endpoints;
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

std::vector<Endpoint> DnsResolver::find_locally(const std::string& host, uint16_t port) {
  if (const auto literal = Endpoint::literal(host, port)) return {*literal};
  return in_order(channel_.find_in_hosts_file(host, port));
}

base::Task<Resolution> DnsResolver::ask_for_addresses(std::string host, uint16_t port) {
  Resolution found;
  for (const std::string& name : channel_.candidates_for(host)) {
    const auto ipv4 = channel_.ask(name, ns_t_a);
    const auto ipv6 = channel_.ask(name, ns_t_aaaa);
    co_await ipv4->has_come.wait();
    take_addresses(*ipv4, AF_INET, port, found.endpoints);
    found.error = ipv4->error();
    if (ipv4->denies_name()) continue;
    Alarm patience(loop_);
    if (!ipv4->is_denial()) patience.set(kWaitForIpv6);
    co_await first_of(ipv6->has_come, patience);
    take_addresses(*ipv6, AF_INET6, port, found.endpoints);
    if (ipv4->is_denial() && ipv6->is_denial()) continue;

    if (ipv4->is_denial()) found.error = ipv6->error();
    if (ipv6->status != ARES_SUCCESS && !ipv6->is_denial()) found.unknown_family = AF_INET6;
    if (ipv4->status != ARES_SUCCESS && !ipv4->is_denial()) found.unknown_family = AF_INET;
    break;
  }
  if (!found.endpoints.empty()) found.error.clear();
  found.endpoints = in_order(std::move(found.endpoints));
  co_return found;
}

base::Task<Services> DnsResolver::find_services(std::string name) {
  Services found;
  for (const std::string& candidate : channel_.candidates_for(name)) {
    const auto answer = channel_.ask(candidate, ns_t_srv);
    co_await answer->has_come.wait();
    take_services(*answer, found);
    found.error = found.targets.empty() ? answer->error() : "";
    if (!answer->is_denial()) break;
  }
  co_return found;
}

}  // namespace ketamux::net
