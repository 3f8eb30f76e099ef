// The open /tap requests: each carries what a tap has caught to its reader, as fast as that takes it.
#pragma once

#include "proxy/app/admin/figures.h"
#include "proxy/app/admin/http_server.h"

namespace ketamux::admin {

class TapStreams {
 public:
  TapStreams(net::Loop& loop, stats::Taps& taps, const control::Pools& pools);
  ~TapStreams();
  TapStreams(const TapStreams&) = delete;
  TapStreams& operator=(const TapStreams&) = delete;

  void serve(const HttpRequest& request);

 private:
  struct Stream {
    HttpRequest request;
    stats::Taps::Handle tap;
    net::Time ends;
  };

  void pass_on();
  void end(const Stream& stream);

  net::Loop& loop_;
  stats::Taps& taps_;
  const control::Pools& pools_;
  std::vector<Stream> streams_;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::admin
