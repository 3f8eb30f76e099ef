#include "proxy/net/dns_channel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proxy/net/dns_library.h"

namespace ketamux::net {
namespace {

// Each try waits twice as long as the last, so a silent server takes 7 s.
constexpr int kFirstTryMilliseconds = 1000;
constexpr int kTries = 3;

void expect_success(int status) {
  if (status != ARES_SUCCESS) throw std::runtime_error(fmt::format("cannot set up DNS: {}", ares_strerror(status)));
}

bool is_truncated(const std::vector<unsigned char>& message) { return message.size() > 2 && (message[2] & 2) != 0; }

}  // namespace

bool DnsChannel::Answer::is_denial() const { return status == ARES_ENODATA || status == ARES_ENOTFOUND; }

std::string DnsChannel::Answer::name() const {
  char* found = nullptr;
  long length = 0;
  if (status != ARES_SUCCESS || message.size() <= NS_HFIXEDSZ ||
      ares_expand_name(&message[NS_HFIXEDSZ], message.data(), static_cast<int>(message.size()), &found, &length) !=
          ARES_SUCCESS)
    return "";
  const std::unique_ptr<char, FreeWith<ares_free_string>> owner(found);
  return std::string(found) + '.';
}

std::string DnsChannel::Answer::error() const {
  if (is_truncated(message)) return "the answer from DNS is too long, even for TCP";
  const bool has_failed = status == ARES_ECONNREFUSED || status == ARES_ESERVFAIL || status == ARES_EREFUSED;
  return has_failed ? "the name servers failed, or refused to answer" : ares_strerror(status);
}

void DnsChannel::Destroy::operator()(ares_channeldata* channel) const { ares_destroy(channel); }

DnsChannel::DnsChannel(EventLoop& loop, const std::vector<std::string>& servers)
    : loop_(loop),
      timer_(loop.make_timer([this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); })),
      searches_(servers.empty()) {
  ares_options options{};
  options.timeout = kFirstTryMilliseconds;
  options.tries = kTries;
  options.sock_state_cb = [](void* self, ares_socket_t fd, int reads, int writes) {
    static_cast<DnsChannel*>(self)->watch(fd, reads != 0, writes != 0);
  };
  options.sock_state_cb_data = this;
  options.lookups = const_cast<char*>("b");  // see dns_hosts_file.h
  ares_channel channel = nullptr;
  expect_success(ares_init_options(&channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB | ARES_OPT_LOOKUPS));
  channel_.reset(channel);
  if (!servers.empty())
    expect_success(ares_set_servers_ports_csv(channel, fmt::to_string(fmt::join(servers, ",")).c_str()));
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
  (searches_ ? ares_search : ares_query)(channel_.get(), name.c_str(), ns_c_in, type, take,
                                         new std::shared_ptr(answer));
  set_timer();
  return answer;
}

std::shared_ptr<DnsChannel::Families> DnsChannel::ask_for_families(const std::string& name) {
  const auto take = [](void* owner, int /*status*/, int /*timeouts*/, ares_addrinfo* found) {
    const std::unique_ptr<std::shared_ptr<Families>> owned(static_cast<std::shared_ptr<Families>*>(owner));
    Families& families = **owned;
    families.has_come.raise();
    if (found == nullptr) return;
    for (const ares_addrinfo_node* node = found->nodes; node != nullptr; node = node->ai_next)
      (node->ai_family == AF_INET ? families.has_ipv4 : families.has_ipv6) = true;
    ares_freeaddrinfo(found);
  };
  std::shared_ptr<Families> families(new Families{base::Signal(loop_)});
  const ares_addrinfo_hints hints{ARES_AI_NOSORT, AF_UNSPEC, SOCK_STREAM, 0};
  ares_getaddrinfo(channel_.get(), name.c_str(), nullptr, &hints, take, new std::shared_ptr(families));
  set_timer();
  return families;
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
  ares_process_fd(channel_.get(), readable, writable);
  set_timer();
}

void DnsChannel::set_timer() {
  timeval left{};
  if (ares_timeout(channel_.get(), nullptr, &left) == nullptr) return timer_->stop();
  timer_->start(std::chrono::seconds(left.tv_sec) + std::chrono::microseconds(left.tv_usec));
}

}  // namespace ketamux::net
