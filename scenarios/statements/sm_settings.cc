#include "scenarios/statements/sm_settings.h"

#include <optional>
#include <utility>

#include "mad/support/status_macros.h"
#include "sm/config/named_files.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/qos_policy_conf.h"
#include "sm/routing/added_engines.h"

namespace weft::scenarios {
namespace {

std::optional<std::string> PathOfReadableFile(Arguments& arguments, const char* key,
                                              TextKind kind = TextKind::kConfiguration) {
  std::optional<std::string> path = arguments.Path(key);
  if (!path) return std::nullopt;
  const absl::Status status = arguments.scope().files().Read(*path, kind).status();
  if (!status.ok()) arguments.Fail(status.message());
  return path;
}

}  // namespace

SmSettings::SmSettings(Arguments& arguments) {
  ReadFileNames(arguments);
  ReadValues(arguments);
}

void SmSettings::ReadFileNames(Arguments& arguments) {
  using sm::NamedFiles;
  config_ = PathOfReadableFile(arguments, "config").value_or("");
  const auto read_name = [&](const char* key, sm::NamedFile NamedFiles::*file, TextKind kind) {
    const std::optional<std::string> path = PathOfReadableFile(arguments, key, kind);
    if (!path) return;
    edits_[key] = [file, path = *path](sm::Configuration& configuration) {
      configuration.files.*file = {.path = path};
      return absl::OkStatus();
    };
  };
  read_name("partitions", &NamedFiles::partitions, TextKind::kConfiguration);
  read_name("qos_policy", &NamedFiles::qos_policy, TextKind::kConfiguration);
  read_name("root_guid_file", &NamedFiles::root_guids, TextKind::kConfiguration);
  read_name("cn_guid_file", &NamedFiles::compute_node_guids, TextKind::kConfiguration);
  read_name("node_name_map", &NamedFiles::node_names, TextKind::kConfiguration);
  read_name("lfts_file", &NamedFiles::lfts, TextKind::kPasted);
  if (const Argument lines = arguments.Option("config_lines")) config_lines_ = lines.Text();
  if (const Argument rules = arguments.Option("qos_rules")) {
    // As with partitions, rules and a file replace each other.
    edits_["qos_policy"] = [text = rules.Text()](sm::Configuration& configuration) -> absl::Status {
      WEFT_ASSIGN_OR_RETURN(const TextFile file,
                            TextFile::FromMemory("qos_rules", text, TextKind::kConfiguration));
      configuration.files.qos_policy = {};
      WEFT_ASSIGN_OR_RETURN(configuration.options.qos.policy,
                            sm::ParseQosPolicy(file, configuration.warnings));
      return absl::OkStatus();
    };
  }
  if (const Argument rules = arguments.Option("partition_rules")) {
    // Rules and a file replace each other.
    edits_["partitions"] = [text = rules.Text()](sm::Configuration& configuration) -> absl::Status {
      WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::FromMemory("partition_rules", text,
                                                                      TextKind::kConfiguration));
      return sm::SetPartitionRules(file, configuration);
    };
  }
}

void SmSettings::ReadValues(Arguments& arguments) {
  using sm::Options;
  // `parse` takes the key's Argument, and `field` is a member of Options or a function that finds
  // one.
  const auto read = [&](const char* key, auto parse, auto field) {
    const Argument argument = arguments.Option(key);
    if (!argument) return;
    edits_[key] = [field, value = parse(argument)](sm::Configuration& configuration) {
      std::invoke(field, configuration.options) = value;
      return absl::OkStatus();
    };
  };
  const auto integer = [](const Argument& value) { return static_cast<int>(value.Number(31)); };
  const auto wide = [](const Argument& value) { return value.Number(64); };
  const auto m_key = [](const Argument& value) { return MKey(value.Number(64)); };
  const auto time = [](const Argument& value) { return value.Time(); };
  const auto flag = [](const Argument& value) { return value.Flag(); };
  const auto text = [](const Argument& value) { return value.Text(); };

  read("priority", integer, &Options::priority);
  read("routing", text, &Options::routing);
  read("window", integer, &Options::window);
  read("subnet_timeout", integer, &Options::subnet_timeout);
  read("sweep", time, &Options::sweep_interval);
  read(
      "smp_timeout", time, [](Options & o) -> auto& { return o.smp_retry.timeout; });
  read(
      "smp_retries", integer, [](Options & o) -> auto& { return o.smp_retry.retries; });
  read("poll", time, &Options::poll_interval);
  read("poll_limit", integer, &Options::poll_limit);
  read("recall_above", integer, &Options::incremental_above_nodes);
  read("lmc", integer, &Options::lmc);
  read("subnet_prefix", wide, &Options::gid_prefix);
  read("max_op_vls", integer, &Options::max_operational_vls);
  read("m_key", m_key, &Options::m_key);
  read("m_key_protection", integer, &Options::m_key_protect_bits);
  read("m_key_lease", integer, &Options::m_key_lease_seconds);
  read("sm_key", wide, &Options::sm_key);
  read("sa_key", wide, &Options::sa_key);
  read(
      "qos", flag, [](Options & o) -> auto& { return o.qos.enabled; });
  read("babbling_port_policy", flag, &Options::babbling_port_policy);
  read("reconfigure", flag, &Options::reconfigure);
}

SmSettings SmSettings::With(const SmSettings& later) const {
  SmSettings merged = *this;
  if (!later.config_.empty()) merged.config_ = later.config_;
  if (later.config_lines_) merged.config_lines_ = later.config_lines_;
  for (const auto& [key, edit] : later.edits_) merged.edits_[key] = edit;
  return merged;
}

absl::StatusOr<sm::Configuration> SmSettings::Load(FileReader& files) const {
  sm::Configuration configuration{.options = base_};
  configuration.options.added_engines = sm::routing::AddedEngines();
  WEFT_RETURN_IF_ERROR(sm::ReadOpenSmConf(config_, files, configuration));
  if (config_lines_) {
    WEFT_ASSIGN_OR_RETURN(const TextFile lines, TextFile::FromMemory("config_lines", *config_lines_,
                                                                     TextKind::kConfiguration));
    WEFT_RETURN_IF_ERROR(sm::ParseOpenSmConf(lines, configuration));
  }
  // The keys come afterwards, so that a scenario can choose what no file could, such as a lease
  // that runs out between sweeps.
  sm::SettleOptions(configuration);
  for (const auto& [key, edit] : edits_) WEFT_RETURN_IF_ERROR(edit(configuration));
  WEFT_RETURN_IF_ERROR(sm::ReadNamedFiles(files, configuration));
  if (configuration.process.port_guid != Guid(0)) {
    configuration.warnings.emplace_back("guid is ignored, since on= names the SM's port");
  }
  for (std::string& refusal : std::exchange(configuration.refusals, {})) {
    configuration.warnings.push_back(std::move(refusal));
  }
  return configuration;
}

}  // namespace weft::scenarios
