// Reads the command line.
#include <CLI/CLI.hpp>
#include <iostream>

#include "conf/load.h"
#include "proxy/app/cli/commands.h"
#include "proxy/stats/proxy_stats.h"

namespace {

using namespace ketamux;

constexpr int kUsageError = 2;

int run(int argc, char** argv) {
  CLI::App app("ketamux spreads the keys of memcached clients over a pool of servers.", "ketamux");
  app.set_version_flag("-V,--version", "ketamux " + std::string(stats::kRelease));
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  ketamux -c ketamux.yml\n"
      "  ketamux --listen 127.0.0.1:11211 --backend cache-a:11211 --backend cache-b:11211");

  std::string file;
  bool expands_environment = false;
  const auto add_file = [&](CLI::App& command, const char* help) {
    return command.add_option("-c,--config", file, help)->type_name("FILE");
  };
  CLI::Option* const file_option = add_file(app, "Serve as this YAML file says");
  conf::Flags flags;
  for (CLI::Option* option : {
           app.add_option("--listen", flags.listen, "Where clients connect (default 127.0.0.1:11211)"),
           app.add_option("--backend", flags.backends, "The memcached servers, to serve with no file"),
           app.add_option("--admin", flags.admin, "The HTTP admin port (default 127.0.0.1:11280)"),
       }) {
    option->type_name("ADDR")->excludes(file_option);
  }

  bool takeover = false;
  app.add_flag("--takeover", takeover, "Take the ports from the running ketamux that has the same admin address");

  CLI::App* const check = app.add_subcommand("check", "Check a config file and sum it up");
  add_file(*check, "The YAML file")->required();
  CLI::App* const locate = app.add_subcommand("locate", "Print the backend of each key, offline");
  add_file(*locate, "The YAML file")->required();
  std::vector<std::string> keys;
  locate->add_option("KEY", keys, "Keys; if none is given, one a line from stdin");
  std::string pool;
  locate->add_option("--pool", pool, "Look in this pool, whatever the routes say")->type_name("NAME");
  CLI::App* const ring = app.add_subcommand("ring", "Show each backend's share of the keys");
  add_file(*ring, "The YAML file")->required();
  CLI::App* const diff = app.add_subcommand("diff", "Show how many keys a change of config moves, and where");
  std::string new_file;
  diff->add_option("OLD", file, "The config in use")->required();
  diff->add_option("NEW", new_file, "The edited config")->required();
  CLI::App* const converter = app.add_subcommand("import", "Print the config that equals a twemproxy or mcrouter file");
  converter->add_option("FILE", file, "twemproxy's YAML, or mcrouter's JSON")->required();
  CLI::App* const reload =
      app.add_subcommand("reload", "Have a running ketamux read its file again, and fail if it refuses");
  int process = 0;
  reload->add_option("PID", process, "Its process")->required();
  cli::Query query;
  CLI::App* const explain =
      app.add_subcommand("explain", "Ask a running ketamux what a read of a key would get, and why");
  explain->add_option("KEY", query["key"], "The key")->required();
  explain->add_option("--pool", query["pool"], "Look in this pool, whatever the routes say")->type_name("NAME");
  CLI::App* const tap = app.add_subcommand("tap", "Show the requests of a running ketamux as they end, without values");
  tap->add_option("--prefix", query["prefix"], "Only keys that start so");
  tap->add_option("--client", query["client"], "Only from this address, with or without its port")->type_name("ADDR");
  tap->add_option("--slower-than", query["slower_than"], "Only those that took this long, such as 5ms")
      ->type_name("TIME");
  tap->add_option("--seconds", query["seconds"], "Stop after so long")->type_name("N");
  bool waits = false;
  CLI::App* const status = app.add_subcommand("status", "Sum up a running ketamux, and fail if something is wrong");
  status->add_flag("--wait", waits, "First wait until every key has all of its copies");
  std::string backend;
  CLI::App* const drain = app.add_subcommand("drain", "Move a backend's keys and items to the others");
  drain->add_flag("--wait", waits, "Show the progress, and return when it is safe to stop");
  CLI::App* const undrain = app.add_subcommand("undrain", "Give a drained backend its keys back");
  for (CLI::App* command : {drain, undrain}) {
    command->add_option("NAME", backend, "The backend's name or address")->required();
    command->add_option("--pool", pool, "Only in this pool")->type_name("NAME");
  }
  CLI::App* const list = app.add_subcommand("keys", "List the keys of a running ketamux, with size and seconds left");
  list->add_option("--prefix", query["prefix"], "Only keys that start so");
  CLI::App* const purge = app.add_subcommand("purge", "Delete the keys that start with a prefix");
  purge->add_option("--prefix", query["prefix"], "What they start with")->required();
  bool is_confirmed = false;
  purge->add_flag("--yes", is_confirmed, "Delete them; without it they are only counted");
  for (CLI::App* command : {list, purge})
    command->add_option("--pool", query["pool"], "Only in this pool")->type_name("NAME");
  cli::AdminPort admin;
  const std::array askers{explain, tap, status, drain, undrain, list, purge};
  for (CLI::App* command : askers) {
    command->add_option("--admin", admin.address, "Its admin port (default 127.0.0.1:11280)")->type_name("ADDR");
    command->add_option("--token-file", admin.token_file, "Holds the admin token; or set KETAMUX_ADMIN_TOKEN")
        ->type_name("FILE");
    command->add_option("--ca", admin.ca_file, "The authority for an https:// address")->type_name("FILE");
  }
  for (CLI::App* command : {&app, check, locate, ring, diff})
    command->add_flag("--expand-env", expands_environment, "Replace ${NAME} and ${NAME:-default} in the file's values");
  bool as_json = false;
  for (CLI::App* command : {ring, diff}) command->add_flag("--json", as_json, "Print JSON");
  for (CLI::App* command : askers) command->add_flag("--json", as_json, "Print JSON");

  try {
    app.parse(argc, argv);
    if (file.empty() && flags.backends.empty() && !reload->parsed() && std::ranges::none_of(askers, &CLI::App::parsed))
      throw CLI::RequiredError("-c FILE or --backend ADDR");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  const conf::File source{file, expands_environment};
  conf::Stamps stamps;
  if (converter->parsed()) {
    cli::import_file(file);
  } else if (reload->parsed()) {
    cli::reload(process);
  } else if (explain->parsed()) {
    cli::explain(admin, query, as_json);
  } else if (tap->parsed()) {
    cli::tap(admin, query, as_json);
  } else if (status->parsed()) {
    return cli::status(admin, waits, as_json) ? 0 : 1;
  } else if (drain->parsed() || undrain->parsed()) {
    return cli::drain(admin, {backend, pool, undrain->parsed(), waits}, as_json) ? 0 : 1;
  } else if (list->parsed()) {
    cli::list_keys(admin, query, as_json);
  } else if (purge->parsed()) {
    cli::purge(admin, query, is_confirmed, as_json);
  } else if (check->parsed()) {
    cli::check(file, conf::load_to_serve(source, stamps));
  } else if (locate->parsed()) {
    cli::locate(cli::load_with_members(source), pool, keys);
  } else if (ring->parsed()) {
    cli::show_ring(cli::load_with_members(source), as_json);
  } else if (diff->parsed()) {
    const conf::Config before = cli::load_with_members(source);
    cli::show_diff(before, cli::load_with_members({new_file, expands_environment}), as_json);
  } else {
    const conf::Config config = file.empty() ? conf::load_flags(flags) : conf::load_to_serve(source, stamps);
    return cli::serve(config, source, stamps, takeover);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
