#include "proxy/app/admin/figures_page.h"

namespace ketamux::admin {

FiguresPage::FiguresPage(const Sources& sources, base::Offloader& offloader, Format format, const char* content_type)
    : job_([&sources, &offloader, format, content_type](const auto& done) {
        const auto page = std::make_shared<Response>(Response{HTTP_OK, "", content_type});
        const auto write = [page, format, figures = std::make_shared<Figures>(gather(sources))] {
          add_shares(*figures);
          page->body = format(*figures);
        };
        offloader.run(write, [page, done] { done(page); });
      }) {}

// libevent leaves a request whose client has gone to be freed by its answer.
FiguresPage::~FiguresPage() { job_.cancel(std::make_shared<Response>(Response{HTTP_SERVUNAVAIL, "stopping\n"})); }

void FiguresPage::serve(const HttpRequest& request) {
  job_.ask([request](const SharedResponse& page) { request.answer(page); });
}

}  // namespace ketamux::admin
