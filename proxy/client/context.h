// What all the clients of one worker share.
#pragma once

#include "proxy/client/key_tables.h"
#include "proxy/client/watch.h"
#include "proxy/protocol/command_parser.h"
#include "proxy/route/router.h"

namespace ketamux::client {

struct Context {
  net::ThreadContext& thread;
  route::Router& router;
  stats::ProxyStats& stats;
  stats::Counters<stats::Proxy>& counters;
  stats::Counters<stats::Command>& commands;
  stats::Counters<stats::Miss>& misses;
  Watch watch;
  protocol::CommandParser parser;
  size_t detour_bytes = 0;  // charged for all their requests that are on a detour
  OpenKeys open_keys;
  BulkyKeys bulky_keys;
};

}  // namespace ketamux::client
