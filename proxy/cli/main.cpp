// The command line. What the commands do is elsewhere, since CLI11 is slow to compile.
#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "proxy/cli/log_commands.h"
#include "proxy/cli/operator_commands.h"
#include "proxy/cli/serve.h"
#include "proxy/cli/storage.h"

namespace dogear::cli {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

struct ServeFlags {
  std::optional<std::string> file;
  std::map<std::string_view, std::optional<std::string>> values;
  std::vector<std::string> properties;

  // Flags override the file.
  Config config() const {
    Config config;
    if (file) read_config_file(*file, config);
    for (const Option& option : options()) {
      try {
        if (const auto& value = values.at(option.name)) option.set(config, *value);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("--{}: {}", option.name, error.what()));
      }
    }
    for (const std::string& property : properties) {
      const size_t equals = property.find('=');
      // The text is not repeated, in case it is a password.
      if (equals == std::string::npos) throw std::invalid_argument("-X needs PROPERTY=VALUE");
      config.client[property.substr(0, equals)] = property.substr(equals + 1);
    }
    config.complete();
    return config;
  }
};

// Without `only`, it has every flag.
void add_configured(CLI::App* command, void (*run)(const Config&), const std::set<std::string_view>& only = {}) {
  const auto flags = std::make_shared<ServeFlags>();
  for (const Option& option : options()) {
    const std::string name = fmt::format("--{}", option.name);
    const std::string help(option.help);
    std::optional<std::string>& value = flags->values[option.name];
    if (!only.empty() && !only.contains(option.name)) continue;
    if (option.value_name.empty()) {
      command->add_flag_callback(name, [&value] { value = "true"; }, help);
    } else {
      command->add_option(name, value, help)->type_name(std::string(option.value_name))->take_last();
    }
  }
  command->add_option("--config", flags->file, "Settings in a TOML file, which flags override")->type_name("FILE");
  command->add_option("-X", flags->properties, "A librdkafka property for dogear's own client, as in kcat")
      ->type_name("PROPERTY=VALUE")
      ->allow_extra_args(false);
  command->callback([flags, run] { run(flags->config()); });
}

void add_operator_commands(CLI::App& app) {
  const auto flags = std::make_shared<OperatorFlags>();
  const auto add = [&](CLI::App& parent, const char* name, const char* help, void (*run)(const OperatorFlags&)) {
    CLI::App* command = parent.add_subcommand(name, help);
    command->add_option("--http", flags->http, "dogear's HTTP port [127.0.0.1:9080]")->type_name("[https://]HOST:PORT");
    command->add_option("--http-ca", flags->ca, "The authority of its certificate [the system's]")->type_name("FILE");
    command->add_option("--http-token-file", flags->token_file, "Its token [$DOGEAR_HTTP_TOKEN]")->type_name("FILE");
    command->add_flag("--json", flags->json, "Print JSON, for scripts");
    return command->callback([flags, run] { run(*flags); });
  };
  const auto add_group = [&](CLI::App* command) {
    return command->add_option_function<std::string>(
        "GROUP", [flags](const std::string& id) { flags->group = id; }, "The group's id");
  };

  add(app, "status", "Show the state of the mirror and the log, and count conflicts", show_status);
  add(app, "backup", "Copy a running dogear's data to a new folder on its machine", back_up)
      ->add_option("DIR", flags->directory, "The new folder")
      ->required();

  CLI::App& groups = *app.add_subcommand("groups", "See groups, and move them between dogear and the cluster");
  groups.require_subcommand(1);
  add(groups, "list", "List groups and their owners", list_groups);
  add_group(add(groups, "describe", "Show a group's members and offsets", describe_group))->required();
  add_group(add(groups, "delete", "Delete a group that has no members", delete_group))->required();

  CLI::App* adopt = add(groups, "adopt", "Move a group to dogear, or end its conflict", adopt_group);
  add_group(adopt);
  adopt->add_flag("--all", flags->all, "Undo 'release': adopt every group again as it is used");
  adopt->add_flag("--force", flags->force, "Even if members connect to the cluster directly");

  CLI::App* release = add(groups, "release", "Move a group to the cluster, and keep it there", release_group);
  add_group(release);
  release->add_flag("--all", flags->all, "Release every group, and adopt no more");
  release->add_flag("--force", flags->force, "Even if its latest offsets cannot be written to the cluster");
}

void add_log_commands(CLI::App& app) {
  CLI::App& log = *app.add_subcommand("log", "Look into a stopped data folder, or a backup");
  log.require_subcommand(1);
  const auto flags = std::make_shared<LogFlags>();
  const auto add = [&](const char* name, const char* help, void (*run)(const LogFlags&)) {
    CLI::App* command = log.add_subcommand(name, help);
    command->add_option("--data-dir,DIR", flags->directory, "The folder [dogear-data]")->type_name("DIR");
    command->add_flag("--json", flags->json, "Print JSON, for scripts");
    return command->callback([flags, run] { run(*flags); });
  };
  add("verify", "Check every checksum and record", verify_log);
  add("dump", "Print every record that a start would replay, one to a line", dump_log);
  add("repair", "Rebuild a damaged folder from what is intact, keeping the original files", repair_log)
      ->add_option("--partitions", flags->partitions, "The folder's partition count, if no file still has it [50]")
      ->check(CLI::Range(1, 1000).description(""));
  add_configured(log.add_subcommand("import", "Copy a stopped data folder into the replicated log"), import_folder,
                 {"upstream", "data-dir", "storage-topic", "upstream-tls", "upstream-ca", "upstream-verify-name"});
}

int fail(std::string cause, int status) {
  std::ranges::replace(cause, '\n', ' ');
  fmt::print(stderr, "dogear: {}\n", cause);
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("A Kafka proxy that keeps consumer groups and their offsets", "dogear");
  app.set_version_flag("--version", "dogear " DOGEAR_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_configured(app.add_subcommand("serve", "Run the proxy in front of a Kafka cluster"), serve);
  add_operator_commands(app);
  add_log_commands(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) return fail("a command is needed; --help lists them", usage_status);
    return 0;
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : fail(error.what(), usage_status);
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), usage_status);
  } catch (const std::exception& error) {
    return fail(error.what(), failure_status);
  }
}

}  // namespace
}  // namespace dogear::cli

int main(int argc, char** argv) { return dogear::cli::run(argc, argv); }
