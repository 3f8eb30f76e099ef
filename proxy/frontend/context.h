// What all the clients of one worker share.
#pragma once

#include "proxy/filters/router.h"
#include "proxy/frontend/key_order.h"
#include "proxy/frontend/request_recorder.h"
#include "proxy/frontend/value_budget.h"
#include "proxy/protocol/command_parser.h"

namespace ketamux::frontend {

struct Context {
  net::ThreadContext& thread;
  filters::Router& router;
  stats::ProxyStats& stats;
  stats::Counters<stats::Proxy>& counters;
  stats::Counters<stats::Command>& commands;
  stats::Counters<stats::Miss>& misses;
  RequestRecorder recorder;
  protocol::CommandParser parser;
  size_t slow_path_bytes = 0;  // charged for all their requests that are on the slow path
  uint64_t clients_so_far = 0;
  OpenKeys open_keys;
  BulkyKeys bulky_keys;
};

}  // namespace ketamux::frontend
