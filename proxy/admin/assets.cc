#include "proxy/admin/assets.h"

// The assembler reads the files; C++20 has no way of its own.
#define EMBED(symbol, file)                                                                            \
  asm(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n.incbin \"proxy/admin/dashboard/" file \
      "\"\n.byte 0\n.popsection")

EMBED(kDashboardHtml, "index.html");
EMBED(kDashboardCss, "dashboard.css");
EMBED(kDashboardJs, "dashboard.js");
