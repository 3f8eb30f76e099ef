// Decides what is wrong, and what to do about it, for the dashboard and for scripts alike.
//
// A finding has a `level`, a short `title`, a `detail`, an `advice`, and the `backends` that it puts in trouble. A
// "problem" costs hits or writes until it is mended. A "warning" may come to, or tells of something that has passed.
#pragma once

#include "proxy/app/admin/documents.h"

namespace ketamux::admin {

// Each takes the rest of that page. The problems come first.
Json findings_in_stats(const Json& stats);
Json findings_in_fleet(const Json& fleet);

}  // namespace ketamux::admin
