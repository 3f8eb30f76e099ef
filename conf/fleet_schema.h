// The key `fleet`.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

std::optional<Fleet> read_fleet(const Setting& setting);

}  // namespace ketamux::conf
