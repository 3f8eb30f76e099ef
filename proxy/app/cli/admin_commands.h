// The command line of those commands that ask a running proxy at its admin port.
#pragma once

#include <CLI/CLI.hpp>

#include "proxy/app/cli/commands.h"

namespace ketamux::cli {

class AdminCommands {
 public:
  explicit AdminCommands(CLI::App& app) {
    explain_ = app.add_subcommand("explain", "Ask a running ketamux what a read of a key would get, and why");
    explain_->add_option("KEY", query_["key"], "The key")->required();
    explain_->add_option("--pool", query_["pool"], "Look in this pool, whatever the routes say")->type_name("NAME");
    tap_ = app.add_subcommand("tap", "Show the requests of a running ketamux as they end, without values");
    tap_->add_option("--prefix", query_["prefix"], "Only keys that start so");
    tap_->add_option("--client", query_["client"], "Only from this address, with or without its port")
        ->type_name("ADDR");
    tap_->add_option("--slower-than", query_["slower_than"], "Only those that took this long, such as 5ms")
        ->type_name("TIME");
    tap_->add_option("--seconds", query_["seconds"], "Stop after so long")->type_name("N");
    status_ = app.add_subcommand("status", "Sum up a running ketamux, and fail if something is wrong");
    status_->add_flag("--wait", waits_, "First wait until every key has all of its copies");
    drain_ = app.add_subcommand("drain", "Move a backend's keys and items to the others");
    drain_->add_flag("--wait", waits_, "Show the progress, and return when it is safe to stop");
    undrain_ = app.add_subcommand("undrain", "Give a drained backend its keys back");
    for (CLI::App* command : {drain_, undrain_}) {
      command->add_option("NAME", backend_, "The backend's name or address")->required();
      command->add_option("--pool", pool_, "Only in this pool")->type_name("NAME");
    }
    list_ = app.add_subcommand("keys", "List the keys of a running ketamux, with size and seconds left");
    list_->add_option("--prefix", query_["prefix"], "Only keys that start so");
    purge_ = app.add_subcommand("purge", "Delete the keys that start with a prefix");
    purge_->add_option("--prefix", query_["prefix"], "What they start with")->required();
    purge_->add_flag("--yes", is_confirmed_, "Delete them; without it they are only counted");
    for (CLI::App* command : {list_, purge_})
      command->add_option("--pool", query_["pool"], "Only in this pool")->type_name("NAME");
    for (CLI::App* command : all()) {
      command->add_option("--admin", port_.address, "Its admin port (default 127.0.0.1:11280)")->type_name("ADDR");
      command->add_option("--token-file", port_.token_file, "Holds the admin token; or set KETAMUX_ADMIN_TOKEN")
          ->type_name("FILE");
      command->add_option("--ca", port_.ca_file, "The authority for an https:// address")->type_name("FILE");
      command->add_flag("--json", as_json_, "Print JSON");
    }
  }

  [[nodiscard]] bool is_chosen() const { return std::ranges::any_of(all(), &CLI::App::parsed); }
  // False if the proxy or the backend is not as it should be.
  bool run() {
    if (status_->parsed()) return status(port_, waits_, as_json_);
    if (drain_->parsed() || undrain_->parsed())
      return drain(port_, {backend_, pool_, undrain_->parsed(), waits_}, as_json_);
    if (explain_->parsed()) explain(port_, query_, as_json_);
    if (tap_->parsed()) tap(port_, query_, as_json_);
    if (list_->parsed()) list_keys(port_, query_, as_json_);
    if (purge_->parsed()) purge(port_, query_, is_confirmed_, as_json_);
    return true;
  }

 private:
  [[nodiscard]] std::array<CLI::App*, 7> all() const {
    return {explain_, tap_, status_, drain_, undrain_, list_, purge_};
  }

  CLI::App* explain_ = nullptr;
  CLI::App* tap_ = nullptr;
  CLI::App* status_ = nullptr;
  CLI::App* drain_ = nullptr;
  CLI::App* undrain_ = nullptr;
  CLI::App* list_ = nullptr;
  CLI::App* purge_ = nullptr;
  AdminPort port_;
  Query query_;
  std::string backend_;
  std::string pool_;
  bool waits_ = false;
  bool is_confirmed_ = false;
  bool as_json_ = false;
};

}  // namespace ketamux::cli
