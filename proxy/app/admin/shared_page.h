// A page that takes a while to make, so that those who ask for it together share one.
#pragma once

#include "proxy/app/admin/http_server.h"
#include "proxy/app/admin/shared_job.h"

namespace ketamux::admin {

class SharedPage : private SharedJob<SharedResponse> {
 public:
  using SharedJob::SharedJob;
  // libevent leaves a request whose client has gone to be freed by its answer.
  ~SharedPage() { cancel(std::make_shared<Response>(Response{HTTP_SERVUNAVAIL, "stopping\n"})); }
  SharedPage(const SharedPage&) = delete;
  SharedPage& operator=(const SharedPage&) = delete;

  void serve(const HttpRequest& request) {
    ask([request](const SharedResponse& page) { request.answer(page); });
  }
};

}  // namespace ketamux::admin
