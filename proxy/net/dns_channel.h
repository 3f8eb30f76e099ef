// Questions to the name servers, by c-ares, on the loop. It repeats a question over TCP if the answer is truncated.
//
// A channel reads /etc/resolv.conf once, and newer releases of c-ares keep its answers. So it is not used for long.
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
    // The full name that it is about, with a final dot. Empty unless it is a success.
    [[nodiscard]] std::string name() const;
    [[nodiscard]] std::string error() const;

    base::Signal has_come;
    int status;  // of c-ares; a timeout until it has come
    std::vector<unsigned char> message;
  };
  struct Families {
    base::Signal has_come;
    bool has_ipv4 = false;
    bool has_ipv6 = false;
  };

  // With no `servers`, those of /etc/resolv.conf are used, with its search list. Throws std::runtime_error.
  DnsChannel(EventLoop& loop, const std::vector<std::string>& servers);
  ~DnsChannel() { channel_.reset(); }
  DnsChannel(const DnsChannel&) = delete;
  DnsChannel& operator=(const DnsChannel&) = delete;

  // It is about the first name of the search list that has such a record.
  std::shared_ptr<Answer> ask(const std::string& name, int type);
  // Those of the first name of the search list that has any address.
  std::shared_ptr<Families> ask_for_families(const std::string& name);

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
  bool searches_;
  std::unique_ptr<ares_channeldata, Destroy> channel_;
};

}  // namespace ketamux::net
