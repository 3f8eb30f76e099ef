// How a run fails.
#pragma once

#include <fmt/core.h>

#include <string>

namespace ketamux::simulation {

constexpr int kFailedCheck = 1;

// What a failure is reported under, such as "seed 7".
void name_run(std::string name);

// Prints the reason and exits with kFailedCheck. It does not unwind, since a proxy in mid-request cannot be torn down.
[[noreturn]] void fail(std::string_view reason);

template <typename... Arguments>
void require(bool condition, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!condition) fail(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace ketamux::simulation
