// Keeps the roll of one entry of one pool up to date. A lookup that fails or finds nobody changes nothing.
#pragma once

#include "proxy/base/log.h"
#include "proxy/control/discovery/lookup.h"
#include "proxy/control/discovery/roll.h"
#include "proxy/net/alarm.h"

namespace ketamux::discovery {

using ConfigPtr = std::shared_ptr<const conf::Config>;

class EntryWatch {
 public:
  // `on_answer` is called after each lookup, and must not destroy this.
  EntryWatch(net::ThreadContext& thread, net::DnsResolver& resolver, conf::Discovery entry,
             std::function<void()> on_answer);

  // The first call starts it.
  void configure(ConfigPtr config, size_t pool);

  Roll& roll() { return roll_; }
  [[nodiscard]] bool has_an_answer() const { return has_an_answer_; }
  // Of the last lookup. Empty if that found members.
  [[nodiscard]] const std::string& error() const { return error_; }
  [[nodiscard]] base::MemoryPool& memory() const { return lookup_.memory(); }

 private:
  base::Task<> keep_looking();

  net::Loop& loop_;
  const conf::Discovery entry_;
  std::function<void()> on_answer_;
  ConfigPtr config_;
  size_t pool_ = 0;
  Lookup lookup_;
  Roll roll_;
  bool has_an_answer_ = false;
  std::string error_ = "no answer in time";
  net::Alarm next_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::discovery
