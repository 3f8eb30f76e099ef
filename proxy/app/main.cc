// Reads the command line.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "conf/load.h"
#include "proxy/app/cli/admin_commands.h"
#include "proxy/app/cli/commands.h"
#include "proxy/stats/proxy_stats.h"

namespace {

using namespace ketamux;

constexpr int kUsageError = 2;

// Call it last: a subcommand inherits the footer that its parent has when it is added.
void add_examples(CLI::App& app) {
  const std::multimap<std::string, std::string> examples{
      {"ketamux", "-c ketamux.yml"},
      {"ketamux", "--listen 127.0.0.1:11211 --backend cache-a:11211 --backend cache-b:11211"},
      {"check", "-c ketamux.yml"},
      {"locate", "-c ketamux.yml user:7 user:8"},
      {"locate", "-c ketamux.yml < keys.txt"},
      {"ring", "-c ketamux.yml"},
      {"diff", "ketamux.yml edited.yml"},
      {"import", "nutcracker.yml > ketamux.yml"},
      {"import", "mcrouter.json --flags \"--port=5000 --route-prefix=/east/app/\" > ketamux.yml"},
      {"reload", "\"$(pidof ketamux)\""},
      {"explain", "user:7"},
      {"tap", "--prefix user: --slower-than 5ms"},
      {"status", "--admin 127.0.0.1:11280"},
      {"drain", "cache-b:11211 --wait"},
      {"undrain", "cache-b:11211"},
      {"keys", "--prefix session:"},
      {"purge", "--prefix session: --yes"},
  };
  for (const auto& [name, arguments] : examples) {
    const bool serves = name == app.get_name();
    CLI::App& command = serves ? app : *app.get_subcommand(name);
    const std::string before = command.get_footer().empty() ? "Examples:" : command.get_footer();
    command.footer(fmt::format("{}\n  ketamux {}{}", before, serves ? "" : name + ' ', arguments));
  }
}

int run(int argc, char** argv) {
  CLI::App app("ketamux spreads the keys of memcached clients over a pool of servers.", "ketamux");
  app.set_version_flag("-V,--version", "ketamux " + std::string(stats::kRelease));
  app.require_subcommand(0, 1);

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
  converter->add_option("FILE", file, "twemproxy's YAML, or mcrouter's JSON; - for stdin");
  std::string old_flags;
  converter->add_option("--flags", old_flags, "mcrouter's command line; its --config can stand for FILE")
      ->type_name("TEXT");
  CLI::App* const reload =
      app.add_subcommand("reload", "Have a running ketamux read its file again, and fail if it refuses");
  int process = 0;
  reload->add_option("PID", process, "Its process")->required();
  cli::AdminCommands askers(app);
  for (CLI::App* command : {&app, check, locate, ring, diff})
    command->add_flag("--expand-env", expands_environment, "Replace ${NAME} and ${NAME:-default} in the file's values");
  bool as_json = false;
  for (CLI::App* command : {ring, diff}) command->add_flag("--json", as_json, "Print JSON");
  add_examples(app);

  try {
    app.parse(argc, argv);
    if (converter->parsed() && file.empty() && old_flags.empty()) throw CLI::RequiredError("FILE");
    if (file.empty() && flags.backends.empty() && app.get_subcommands().empty())
      throw CLI::RequiredError("-c FILE or --backend ADDR");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  const conf::File source{file, expands_environment};
  conf::Stamps stamps;
  if (converter->parsed()) {
    cli::import_file(file, old_flags);
  } else if (reload->parsed()) {
    cli::reload(process);
  } else if (askers.is_chosen()) {
    return askers.run() ? 0 : 1;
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
