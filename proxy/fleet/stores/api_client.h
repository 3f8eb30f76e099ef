// Calls an HTTP API that several servers offer. It stays with one until that fails.
#pragma once

#include "conf/config.h"
#include "proxy/base/task.h"
#include "proxy/net/http_call.h"
#include "proxy/net/resolver.h"
#include "proxy/net/thread_context.h"

namespace ketamux::fleet {

// Why a server has refused a call, in words that tell an operator what to do.
struct Complaint {
  std::string text;
  bool is_of_cluster = false;  // every server would say the same, so it is no use to try the next
};

std::string to_base64(std::string_view bytes);
std::string from_base64(const std::string& text);

class ApiClient {
 public:
  using Request = net::HttpCall::Request;
  struct Reply {
    int status = 0;  // 0 if there was none
    std::string body;
    std::map<std::string, std::string> headers;  // with names in lower case
  };

  // `name` begins its complaints.
  ApiClient(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, std::string name,
            std::vector<conf::Address> servers, const conf::Fleet& settings);

  base::Task<Reply> call(Request request);
  // Passes on each line of the reply, until that ends or `on_line` gives false. It gives the reply only if that is a
  // refusal.
  base::Task<Reply> stream(Request request, const std::function<bool(std::string_view)>& on_line);
  // The server has answered that it cannot serve.
  void blame(const Complaint& complaint);

  void set_access(conf::Access access) { access_ = std::move(access); }
  [[nodiscard]] const conf::Access& access() const { return access_; }
  // Changes when it turns to the next server.
  [[nodiscard]] size_t turn() const { return turn_; }
  // See Store.
  [[nodiscard]] std::string trouble() const { return trouble_.empty() && is_refusing() ? refusal_ : trouble_; }
  [[nodiscard]] bool is_refusing() const { return loop_.now() < refusal_stands_until_; }
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] base::MemoryPool& memory() const { return memory_; }

 private:
  [[nodiscard]] Request with_host(Request request) const;
  net::HttpConnection dial(const net::Endpoint& endpoint);
  base::Task<net::HttpConnection> connect(base::Signal& deadline);
  [[nodiscard]] const conf::Address& server() const { return servers_[turn_ % servers_.size()]; }
  void fail(size_t turn, std::string_view why);

  net::EventLoop& loop_;
  base::MemoryPool& memory_;
  net::Resolver& resolver_;
  std::string name_;
  std::vector<conf::Address> servers_;
  conf::Access access_;
  net::Duration patience_;
  size_t turn_ = 0;  // counts the failures, and so chooses the server
  base::Signal has_turned_{loop_};
  std::vector<net::HttpConnection> idle_;
  std::string trouble_;  // until the next reply
  std::string refusal_;
  net::Time refusal_stands_until_;
  bool has_ever_answered_ = false;
};

}  // namespace ketamux::fleet
