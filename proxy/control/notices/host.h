// The machine, as far as it can prove that another proxy's process has ended. Without such a proof, a proxy that has
// crashed is waited for until its lease is over.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace ketamux::control {

class Host {
 public:
  virtual ~Host() = default;

  // The same for all processes that has_ended() can tell of. 0 if there are none.
  [[nodiscard]] virtual uint64_t id() const = 0;
  // Of a process with the same id(). `process` is its seed.
  [[nodiscard]] virtual bool has_ended(uint64_t process) const = 0;
};

// What a process says of itself in its notices.
struct Self {
  std::string name;
  const Host& host;
  uint64_t seed;  // drawn at random
  std::chrono::milliseconds shortest_lease{4000};
};

}  // namespace ketamux::control
