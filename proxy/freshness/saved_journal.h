// What one process tells the next of a journal.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace ketamux::freshness {

struct MissedFlush {
  int32_t time;  // as the client gave it
  std::chrono::steady_clock::time_point asked;
  uint64_t stamp = 0;  // tells it from the next
};

struct SavedJournal {
  std::vector<std::string> stale;
  std::vector<std::string> in_doubt;  // and stale afterwards
  std::vector<std::string> harmless;  // in doubt, and current afterwards
  std::vector<std::string> unsettled;
  std::optional<MissedFlush> flush;
  bool needs_floor = false;
  bool doubts_all = false;  // there was no room for a key in doubt
};

}  // namespace ketamux::freshness
