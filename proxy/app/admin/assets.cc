#include "proxy/app/admin/assets.h"

#define FOR_EACH_ASSET(DO) \
  DO(index, html)          \
  DO(dashboard, css)       \
  DO(dashboard, js)        \
  DO(api, js)              \
  DO(backends, js)         \
  DO(dialogs, js)          \
  DO(dom, js)              \
  DO(drain, js)            \
  DO(figures, js)          \
  DO(findings, js)         \
  DO(format, js)           \
  DO(graphs, js)           \
  DO(hold, js)             \
  DO(keys, js)             \
  DO(ring, js)             \
  DO(status, js)           \
  DO(tables, js)           \
  DO(token, js)            \
  DO(traffic, js)

// The assembler reads the files; C++20 has no way of its own.
#define EMBED(stem, extension)                                                                    \
  asm(".pushsection .rodata\n.global asset_" #stem "_" #extension "\nasset_" #stem "_" #extension \
      ":\n.incbin \"proxy/app/admin/dashboard/" #stem "." #extension "\"\n.byte 0\n.popsection"); \
  extern "C" const char asset_##stem##_##extension[];

FOR_EACH_ASSET(EMBED)  // NOLINT(modernize-avoid-c-arrays)

namespace ketamux::admin {
namespace {

const char* media_type_of(std::string_view extension) {
  if (extension == "html") return "text/html; charset=utf-8";
  return extension == "css" ? "text/css; charset=utf-8" : "text/javascript; charset=utf-8";
}

}  // namespace

std::optional<Response> find_asset(std::string_view name) {
  if (name.empty()) name = "index.html";
#define MATCH(stem, extension) \
  if (name == #stem "." #extension) return Response{HTTP_OK, asset_##stem##_##extension, media_type_of(#extension)};
  FOR_EACH_ASSET(MATCH)
#undef MATCH
  return std::nullopt;
}

}  // namespace ketamux::admin
