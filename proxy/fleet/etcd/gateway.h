// Carries JSON to and from the HTTP gateway of an etcd cluster. It stays with one server until that fails.
#pragma once

#include "conf/config.h"
#include "proxy/base/task.h"
#include "proxy/fleet/etcd/complaint.h"
#include "proxy/net/http_call.h"
#include "proxy/net/resolver.h"
#include "proxy/net/thread_context.h"

namespace ketamux::etcd {

class Gateway {
 public:
  Gateway(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings);

  // Gives the body of the reply, whatever its status, or nothing.
  base::Task<std::optional<std::string>> post(std::string path, std::string body);
  // Passes on each line of the reply, until that ends or `on_line` gives false.
  base::Task<> stream(std::string path, std::string body, const std::function<bool(std::string_view)>& on_line);
  // For the next connection, and the next login.
  void set_access(conf::Access access) { access_ = std::move(access); }
  // The server has answered that it cannot serve.
  void blame(const Complaint& complaint);
  // For as long as a sound server may take to answer.
  base::Task<> pause();

  // See fleet::Store.
  [[nodiscard]] std::string trouble() const { return trouble_.empty() && is_refusing() ? refusal_ : trouble_; }
  [[nodiscard]] bool is_refusing() const { return loop_.now() < refusal_stands_until_; }
  [[nodiscard]] base::MemoryPool& memory() const { return memory_; }

 private:
  struct Reply {
    int status = 0;  // 0 if there was none
    std::string body;
  };

  base::Task<Reply> exchange(std::string path, std::string body);
  base::Task<bool> log_in();
  net::HttpConnection dial(const net::Endpoint& endpoint);
  base::Task<net::HttpConnection> connect(base::Signal& deadline);
  [[nodiscard]] net::HttpCall::Request request_for(std::string path, std::string body) const;
  [[nodiscard]] const conf::Address& server() const { return servers_[turn_ % servers_.size()]; }
  void fail(size_t turn, std::string_view why);

  net::EventLoop& loop_;
  base::MemoryPool& memory_;
  net::Resolver& resolver_;
  std::vector<conf::Address> servers_;
  conf::Access access_;
  std::string token_;  // from the last login
  net::Duration patience_;
  size_t turn_ = 0;  // counts the failures, and so chooses the server
  base::Signal has_turned_{loop_};
  std::vector<net::HttpConnection> idle_;
  std::string trouble_;  // until the next reply
  std::string refusal_;
  net::Time refusal_stands_until_;
  bool has_ever_answered_ = false;
};

}  // namespace ketamux::etcd
