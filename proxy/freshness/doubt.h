// Writes that a backend has been sent and may yet run. While this lives their keys are in doubt; then they are stale.
#pragma once

#include <string>
#include <vector>

namespace ketamux::freshness {

class Journal;

class Doubt {
 public:
  explicit Doubt(Journal& journal) : journal_(journal) {}
  ~Doubt();
  Doubt(const Doubt&) = delete;
  Doubt& operator=(const Doubt&) = delete;

  // See protocol::fails_harmlessly().
  void add(std::string_view key, bool is_harmless = false);
  void add_all_keys();
  void take_over(Doubt& other);
  [[nodiscard]] bool empty() const { return keys_.empty() && !covers_all_; }

 private:
  Journal& journal_;
  std::vector<std::string> keys_;
  bool covers_all_ = false;  // the journal had no room for a key
};

}  // namespace ketamux::freshness
