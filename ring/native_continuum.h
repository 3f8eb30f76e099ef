// The points and key hash of the native continuum. Changing either would empty every user's cache.
#pragma once

#include "ring/continuum.h"

namespace ketamux::ring {

std::unique_ptr<Continuum> native_continuum(std::span<const Member> members);

}  // namespace ketamux::ring
