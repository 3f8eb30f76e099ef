// Lays out the continuum of each style. Changing a point would empty its users' caches.
#pragma once

#include <memory>
#include <span>

#include "ring/continuum.h"
#include "ring/settings.h"

namespace ketamux::ring {

// The points of the `chosen` members, of which the earlier wins a shared position.
Circle native_circle(std::span<const Member> members, std::span<const size_t> chosen);
std::unique_ptr<Continuum> native_continuum(std::span<const Member> members);
// Its points depend on who is live, so it is laid out anew for each set.
std::unique_ptr<Continuum> foreign_continuum(const Settings& settings, std::span<const Member> members,
                                             const LiveSet& live);

}  // namespace ketamux::ring
