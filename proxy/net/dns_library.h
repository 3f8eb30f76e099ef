// c-ares. The calls that it now prefers are not in 1.18, which Debian 12 has.
#pragma once

#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
