#include "proxy/freshness/doubt.h"

#include <utility>

#include "proxy/freshness/journal.h"

namespace ketamux::freshness {

Doubt::~Doubt() { journal_.end_doubts(keys_, covers_all_); }

void Doubt::add(std::string_view key, bool is_harmless) {
  if (covers_all_) return;
  if (journal_.add_doubt(key, is_harmless)) {
    keys_.emplace_back(key);
  } else {
    add_all_keys();
  }
}

void Doubt::add_all_keys() {
  if (!std::exchange(covers_all_, true)) journal_.add_doubt_of_all();
}

void Doubt::take_over(Doubt& other) {
  for (std::string& key : std::exchange(other.keys_, {})) keys_.push_back(std::move(key));
  if (!covers_all_) std::swap(covers_all_, other.covers_all_);
}

}  // namespace ketamux::freshness
