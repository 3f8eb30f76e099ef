// How a worker waits for its next turn.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ketamux::conf {

enum class Polling : uint8_t {
  paced,   // while it is busy and requests queue at the backends, it pauses so that more gathers
  prompt,  // it is woken by each packet
  spin,    // it looks for the next packet for a while before it sleeps
};
constexpr std::array<std::string_view, 3> kPollingNames{"paced", "prompt", "spin"};

}  // namespace ketamux::conf
