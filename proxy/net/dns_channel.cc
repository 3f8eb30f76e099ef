#include "proxy/net/dns_channel.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <fmt/format.h>

#include <algorithm>

namespace ketamux::net {
namespace {

// Each try waits twice as long as the last, so a silent server takes 7 s.
constexpr int kFirstTryMilliseconds = 1000;
constexpr int kTries = 3;

void expect_success(int status) {
  if (status != ARES_SUCCESS) throw std::runtime_error(fmt::format("cannot set up DNS: {}", ares_strerror(status)));
}

ares_channel make_channel(ares_options options, int given) {
  ares_channel channel = nullptr;
  expect_success(ares_init_options(&channel, &options, given));
  return channel;
}

bool is_truncated(const std::vector<unsigned char>& message) { return message.size() > 2 && (message[2] & 2) != 0; }

}  // namespace

bool DnsChannel::Answer::is_denial() const { return status == ARES_ENODATA || denies_name(); }

// A name that is too long with its suffix cannot exist either.
bool DnsChannel::Answer::denies_name() const { return status == ARES_ENOTFOUND || status == ARES_EBADNAME; }

std::string DnsChannel::Answer::error() const {
  if (is_truncated(message)) return "the answer from DNS is too long, even for TCP";
  return status == ARES_ECONNREFUSED ? "the name servers failed, or refused to answer" : ares_strerror(status);
}

void DnsChannel::Destroy::operator()(ares_channeldata* channel) const { ares_destroy(channel); }

DnsChannel::DnsChannel(EventLoop& loop, const std::vector<std::string>& servers)
    : loop_(loop), timer_(loop.make_timer([this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); })) {
  ares_options options{};
  options.timeout = kFirstTryMilliseconds;
  options.tries = kTries;
  options.sock_state_cb = [](void* self, ares_socket_t fd, int reads, int writes) {
    static_cast<DnsChannel*>(self)->watch(fd, reads != 0, writes != 0);
  };
  options.sock_state_cb_data = this;
  options.lookups = const_cast<char*>("f");
  name_servers_.reset(make_channel(options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB));
  hosts_file_.reset(make_channel(options, ARES_OPT_LOOKUPS));
  if (!servers.empty()) {
    expect_success(ares_set_servers_ports_csv(name_servers_.get(), fmt::to_string(fmt::join(servers, ",")).c_str()));
    return;
  }
  ares_options system{};
  int given = 0;
  expect_success(ares_save_options(name_servers_.get(), &system, &given));
  search_list_.assign(system.domains, system.domains + system.ndomains);
  least_dots_ = system.ndots;
  ares_destroy_options(&system);
}

std::shared_ptr<DnsChannel::Answer> DnsChannel::ask(const std::string& name, int type) {
  const auto take = [](void* owner, int status, int /*timeouts*/, unsigned char* message, int size) {
    const std::unique_ptr<std::shared_ptr<Answer>> owned(static_cast<std::shared_ptr<Answer>*>(owner));
    Answer& answer = **owned;
    if (message != nullptr) answer.message.assign(message, message + size);
    answer.status = is_truncated(answer.message) ? ARES_EBADRESP : status;
    answer.has_come.raise();
  };
  std::shared_ptr<Answer> answer(new Answer{base::Signal(loop_), ARES_ETIMEOUT});
  ares_query(name_servers_.get(), name.c_str(), ns_c_in, type, take, new std::shared_ptr(answer));
  set_timer();
  return answer;
}

std::vector<std::string> DnsChannel::candidates_for(const std::string& name) const {
  if (name.ends_with('.')) return {name};
  std::vector<std::string> names;
  for (const std::string& suffix : search_list_) names.push_back(fmt::format("{}.{}", name, suffix));
  names.insert(std::ranges::count(name, '.') >= least_dots_ ? names.begin() : names.end(), name);
  return names;
}

// With the file as its only source, c-ares calls back at once.
std::vector<Endpoint> DnsChannel::find_in_hosts_file(const std::string& name, uint16_t port) {
  const auto take = [](void* endpoints, int /*status*/, int /*timeouts*/, ares_addrinfo* found) {
    if (found == nullptr) return;
    for (const ares_addrinfo_node* node = found->nodes; node != nullptr; node = node->ai_next)
      static_cast<std::vector<Endpoint>*>(endpoints)->emplace_back(node->ai_addr, node->ai_addrlen);
    ares_freeaddrinfo(found);
  };
  std::vector<Endpoint> endpoints;
  const ares_addrinfo_hints hints{ARES_AI_NOSORT | ARES_AI_NUMERICSERV, AF_UNSPEC, SOCK_STREAM, 0};
  const std::string host = name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0));
  ares_getaddrinfo(hosts_file_.get(), host.c_str(), std::to_string(port).c_str(), &hints, take, &endpoints);
  return endpoints;
}

void DnsChannel::watch(int fd, bool reads, bool writes) {
  sockets_.erase(fd);
  if (!reads && !writes) return;
  const auto ready = [](evutil_socket_t socket, short what, void* self) {
    static_cast<DnsChannel*>(self)->process((what & EV_READ) != 0 ? socket : ARES_SOCKET_BAD,
                                            (what & EV_WRITE) != 0 ? socket : ARES_SOCKET_BAD);
  };
  const auto what = static_cast<short>(EV_PERSIST | (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));
  sockets_[fd].reset(event_new(loop_.base(), fd, what, ready, this));
  event_add(sockets_[fd].get(), nullptr);
}

void DnsChannel::process(int readable, int writable) {
  ares_process_fd(name_servers_.get(), readable, writable);
  set_timer();
}

void DnsChannel::set_timer() {
  timeval left{};
  if (ares_timeout(name_servers_.get(), nullptr, &left) == nullptr) return timer_->stop();
  timer_->start(std::chrono::seconds(left.tv_sec) + std::chrono::microseconds(left.tv_usec));
}

}  // namespace ketamux::net
