// Shows one worker's requests to the operator: the samples for hot keys and prefixes, the slow ones, and the taps.
#pragma once

#include "proxy/filters/listener.h"
#include "proxy/stats/proxy_stats.h"
#include "proxy/stats/sampler.h"

namespace ketamux::frontend {

// The client connection, to the parts that it is made of.
class ClientHandle : public net::Flusher {
 public:
  virtual const std::string& address() = 0;
};

class RequestRecorder {
 public:
  RequestRecorder(net::Loop& loop, stats::ProxyStats& stats, stats::Counters<stats::Proxy>& counters)
      : loop_(loop), stats_(stats), counters_(counters), sampler_(stats.threads) {}

  stats::Sampler& sampler() { return sampler_; }
  // Whether a request that is about to end is of any interest. A bulky one is always counted, however rare.
  [[nodiscard]] bool wants(const Request& request, net::Duration wait, size_t bytes) const {
    return request.sample_weight != 0 || wait >= stats_.taps.watch_after() || bytes >= kBulkyBytes;
  }
  void record_reply(ClientHandle& client, const filters::Listener& listener, const Request& request,
                    const protocol::Reply& reply);
  void record_failure(ClientHandle& client, const filters::Listener& listener, const Request& request, Failure failure);

 private:
  void record(ClientHandle& client, const filters::Listener& listener, const Request& request,
              stats::RequestOutcome outcome);

  net::Loop& loop_;
  stats::ProxyStats& stats_;
  stats::Counters<stats::Proxy>& counters_;
  stats::Sampler sampler_;
  // A slow multi-get or pipeline is listed once for each backend, and not for each key.
  std::tuple<const ClientHandle*, net::Time, uint64_t> last_slow_;
};

// Of the value that a request has sent, or that its reply brings. With its CRLF.
inline size_t body_bytes(const Request& request, const protocol::Reply& reply) {
  return reply.body.size() + request.held_bytes - request.footprint();
}

}  // namespace ketamux::frontend
