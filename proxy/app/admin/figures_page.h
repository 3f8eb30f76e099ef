// /stats or /metrics. With many backends such a page is megabytes long, so the loop only gathers its figures.
#pragma once

#include "proxy/app/admin/figures.h"
#include "proxy/app/admin/http_server.h"
#include "proxy/app/admin/shared_job.h"
#include "proxy/base/offloader.h"

namespace ketamux::admin {

class FiguresPage {
 public:
  using Format = std::string (*)(const Figures&);

  FiguresPage(const Sources& sources, base::Offloader& offloader, Format format, const char* content_type)
      : job_([&sources, &offloader, format, content_type](const auto& done) {
          const auto page = std::make_shared<Response>(Response{HTTP_OK, "", content_type});
          const auto write = [page, format, figures = std::make_shared<Figures>(gather(sources))] {
            add_shares(*figures);
            page->body = format(*figures);
          };
          offloader.run(write, [page, done] { done(page); });
        }) {}
  // libevent leaves a request whose client has gone to be freed by its answer.
  ~FiguresPage() { job_.cancel(std::make_shared<Response>(Response{HTTP_SERVUNAVAIL, "stopping\n"})); }
  FiguresPage(const FiguresPage&) = delete;
  FiguresPage& operator=(const FiguresPage&) = delete;

  void serve(const HttpRequest& request) {
    job_.ask([request](const SharedResponse& page) { request.answer(page); });
  }

 private:
  SharedJob<SharedResponse> job_;
};

}  // namespace ketamux::admin
