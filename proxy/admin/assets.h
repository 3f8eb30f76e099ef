// The dashboard's files, built into the binary.
#pragma once

extern "C" {
extern const char kDashboardHtml[];  // NOLINT(modernize-avoid-c-arrays)
extern const char kDashboardCss[];   // NOLINT(modernize-avoid-c-arrays)
extern const char kDashboardJs[];    // NOLINT(modernize-avoid-c-arrays)
}
