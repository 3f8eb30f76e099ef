// How a ring's owner reaches its servers. A process whose file lacks one can then still have it as a source.
#pragma once

#include "proxy/notices/news.h"
#include "proxy/pool/view/view.h"

namespace ketamux::control {

// Gives the id of the blob, or 0 if each member's name is its address.
notices::Id add_addresses(const pool::Placement& placement, const pool::PoolView& view, notices::Blobs& blobs);

// The ring's owners and sources, as far as they can be read.
std::map<notices::Identity, conf::Backend> backends_of(const notices::Ring& ring, const notices::Blobs& blobs);

}  // namespace ketamux::control
