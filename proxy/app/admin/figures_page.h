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

  FiguresPage(const Sources& sources, base::Offloader& offloader, Format format, const char* content_type);
  ~FiguresPage();
  FiguresPage(const FiguresPage&) = delete;
  FiguresPage& operator=(const FiguresPage&) = delete;

  void serve(const HttpRequest& request);

 private:
  SharedJob<SharedResponse> job_;
};

}  // namespace ketamux::admin
