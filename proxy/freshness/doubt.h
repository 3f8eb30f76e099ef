// Writes that a backend has been sent and may yet run. While this lives their keys are in doubt; then they are stale.
#pragma once

#include <utility>

#include "proxy/freshness/journal.h"

namespace ketamux::freshness {

class Doubt {
 public:
  explicit Doubt(Journal& journal) : journal_(journal) {}
  ~Doubt() { journal_.end_doubts(keys_, covers_all_); }
  Doubt(const Doubt&) = delete;
  Doubt& operator=(const Doubt&) = delete;

  // See protocol::fails_harmlessly().
  void add(std::string_view key, bool is_harmless = false) {
    if (covers_all_) return;
    if (!journal_.add_doubt(key, is_harmless)) return add_all_keys();
    keys_.emplace_back(key);
  }
  void add_all_keys() {
    if (!std::exchange(covers_all_, true)) journal_.add_doubt_of_all();
  }
  void take_over(Doubt& other) {
    for (std::string& key : std::exchange(other.keys_, {})) keys_.push_back(std::move(key));
    if (!covers_all_) std::swap(covers_all_, other.covers_all_);
  }
  [[nodiscard]] bool empty() const { return keys_.empty() && !covers_all_; }

 private:
  Journal& journal_;
  std::vector<std::string> keys_;
  bool covers_all_ = false;  // the journal had no room for a key
};

}  // namespace ketamux::freshness
