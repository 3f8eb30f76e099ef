// Turns a config as the file has it into one with the discovered backends in it. All behind it sees a change of members
// as it sees a reload.
#pragma once

#include "proxy/base/broadcast.h"
#include "proxy/control/discovery/entry_watch.h"
#include "proxy/control/events.h"

namespace ketamux::discovery {

class Discoverer {
 public:
  // Gets why an entry has no members, or an empty text.
  using Done = std::function<void(const std::string& error)>;

  Discoverer(net::ThreadContext& thread, net::DnsResolver& resolver, control::Events& events)
      : thread_(thread), resolver_(resolver), events_(events) {}

  // Looks up the entries that the present file lacks, and waits a while for that. Call take() next, with either file.
  void prepare(ConfigPtr file, Done done);
  void take(ConfigPtr file);
  // Goes on from the members that an earlier process had. They stay until answers lack them.
  void resume(const conf::Config& earlier);
  // From now on `on_change` is called whenever expanded() has changed by itself. An entry that has found nobody takes
  // the members that it has in the config in effect, which may be a fleet's.
  void follow(std::function<const conf::Config&()> in_effect, std::function<void()> on_change);

  [[nodiscard]] const ConfigPtr& file() const { return file_; }
  [[nodiscard]] const ConfigPtr& expanded() const { return expanded_; }
  // Why an entry has no members, or an empty text.
  [[nodiscard]] std::string gap() const { return gap_among(true); }
  // Those whose last lookup failed.
  [[nodiscard]] size_t failing_entries() const;
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  using Key = std::pair<std::string, std::string>;  // the names of the pool and of the entry
  struct Known {
    std::unique_ptr<EntryWatch> watch;
    std::vector<Node> members;  // as in expanded()
    bool is_in_file = false;
    bool is_failing = false;
  };

  void watch_entries(const ConfigPtr& file);
  base::Task<> await_new_entries(ConfigPtr file, Done done);
  [[nodiscard]] std::string gap_among(bool are_in_file) const;
  void on_answer(const Key& key);
  void presume(const Key& key, const conf::Config& earlier);
  void expand();

  net::ThreadContext& thread_;
  net::DnsResolver& resolver_;
  control::Events& events_;
  ConfigPtr file_;
  ConfigPtr expanded_;
  std::function<const conf::Config&()> in_effect_;
  std::function<void()> on_change_;
  base::Broadcast answers_;
  std::map<Key, Known> entries_;
  base::TaskGroup tasks_;
};

// Runs the loop until each entry of the file has an answer, or for a few seconds, and takes the file.
void discover_first(net::EventLoop& loop, Discoverer& discoverer, const ConfigPtr& file);

}  // namespace ketamux::discovery
