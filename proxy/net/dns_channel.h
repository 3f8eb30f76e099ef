// Questions to the name servers, by c-ares, on the loop. It repeats a question over TCP if the answer is truncated.
#pragma once

#include <map>

#include "proxy/base/signal.h"
#include "proxy/net/event_loop.h"

struct ares_channeldata;

namespace ketamux::net {

class DnsChannel {
 public:
  struct Answer {
    // The name servers have said that there is no such record. Any other lack of one proves nothing.
    [[nodiscard]] bool is_denial() const;
    [[nodiscard]] bool denies_name() const;
    [[nodiscard]] std::string error() const;

    base::Signal has_come;
    int status;  // of c-ares; a timeout until it has come
    std::vector<unsigned char> message;
  };

  // With no `servers`, those of /etc/resolv.conf are used, with its search list. Throws std::runtime_error.
  DnsChannel(EventLoop& loop, const std::vector<std::string>& servers);
  ~DnsChannel() { name_servers_.reset(); }
  DnsChannel(const DnsChannel&) = delete;
  DnsChannel& operator=(const DnsChannel&) = delete;

  std::shared_ptr<Answer> ask(const std::string& name, int type);
  // The full names that this one may stand for, in the order in which they are to be tried.
  [[nodiscard]] std::vector<std::string> candidates_for(const std::string& name) const;
  std::vector<Endpoint> find_in_hosts_file(const std::string& name, uint16_t port);

 private:
  struct Destroy {
    void operator()(ares_channeldata* channel) const;
  };

  void watch(int fd, bool reads, bool writes);
  void process(int readable, int writable);
  void set_timer();

  EventLoop& loop_;
  std::map<int, Event> sockets_;
  std::unique_ptr<Timer> timer_;
  std::vector<std::string> search_list_;
  int least_dots_ = 1;  // of a name that is tried as it is, before the search list
  std::unique_ptr<ares_channeldata, Destroy> name_servers_;
  std::unique_ptr<ares_channeldata, Destroy> hosts_file_;
};

}  // namespace ketamux::net
