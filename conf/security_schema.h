// The keys for TLS and authentication. They only name files, which credentials.h reads.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

std::string read_optional_path(const Setting& setting);

// `tls`, for the listeners and the admin port.
std::optional<Tls> read_own_tls(const Setting& setting);
// `backend_tls`: true, false or keys.
std::optional<Tls> read_backend_tls(const Setting& setting);
// For keys that stand among others. Call check_pair() once they are read.
std::vector<Setting::Field> client_tls_fields(Tls& tls);
void check_pair(const Setting& setting, const Tls& tls);

}  // namespace ketamux::conf
