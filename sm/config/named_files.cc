#include "sm/config/named_files.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/dumps/table_dump.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"
#include "sm/config/guid_files.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/partitions_conf.h"
#include "sm/config/qos_policy_conf.h"

namespace weft::sm {
namespace {

// A file that we may not even look for is not absent: reading it then says what is wrong.
bool IsAbsent(const std::string& path, const FileReader& files) {
  std::error_code error;
  return !files.texts().contains(path) && std::filesystem::symlink_status(path, error).type() ==
                                              std::filesystem::file_type::not_found;
}

// Of the first line that is neither blank nor a comment.
std::optional<int> FirstStatement(const TextFile& file) {
  for (const TextLine& line : file) {
    if (!absl::StripAsciiWhitespace(PlainText(line.text)).empty()) return line.number;
  }
  return std::nullopt;
}

// A generated opensm.conf names each default file whether it exists or not, in the folder that its
// OpenSM was built for.
bool IsDefaultOfSomeBuild(const std::string& path, absl::string_view name) {
  return absl::EndsWith(path, absl::StrCat("/etc/opensm", name)) ||
         absl::EndsWith(path, absl::StrCat("/etc/rdma", name));
}

class NamedFileReader {
 public:
  NamedFileReader(FileReader& files, Configuration& configuration)
      : files_(files), configuration_(configuration), options_(configuration.options) {}

  absl::Status ReadAll() {
    const NamedFiles named = configuration_.files;
    std::vector<std::string>& warnings = configuration_.warnings;
    if (!configuration_.has_partition_rules) {
      // Without its rules, a subnet that has just been powered on would be open to all.
      const NamedFile rules =
          OrDefault(named.partitions, "/partitions.conf", configuration_.refusals);
      WEFT_RETURN_IF_ERROR(
          Read(rules, [&](auto& file) { return SetPartitionRules(file, configuration_); }));
    }
    if (options_.qos.enabled) {
      WEFT_RETURN_IF_ERROR(Read(OrDefault(named.qos_policy, "/qos-policy.conf", warnings),
                                [&](auto& file) { return SetQosPolicy(file); }));
    } else {
      WarnOfUnusedQos();
    }
    WEFT_RETURN_IF_ERROR(Read(named.root_guids, [&](auto& file) {
      return Store(ParseGuidList(file), options_.root_guids);
    }));
    WEFT_RETURN_IF_ERROR(Read(named.compute_node_guids, [&](auto& file) {
      return Store(ParseGuidList(file), options_.compute_node_guids);
    }));
    WEFT_RETURN_IF_ERROR(Read(IfPresent(named.node_names, warnings), [&](auto& file) {
      return Store(ParseNodeNameMap(file), options_.node_names);
    }));
    WEFT_RETURN_IF_ERROR(Read(OrDefault(named.prefix_routes, "/prefix-routes.conf", warnings),
                              [&](auto& file) { return RefusePrefixRoutes(file); }));
    return ReadTables(named.lfts);
  }

 private:
  // The file to read for an option whose default is the file `name` in OpenSM's folder.
  NamedFile OrDefault(NamedFile file, absl::string_view name, std::vector<std::string>& remarks) {
    const std::string& folder = configuration_.default_folder;
    const bool is_from_flag = !file.path.empty() && file.origin.file.empty();
    if (is_from_flag) return file;
    const std::string usual = folder.empty() ? "" : absl::StrCat(folder, name);
    if (!usual.empty() && (file.path.empty() || file.path == absl::StrCat(kOpenSmFolder, name))) {
      file = {.path = usual};
    }
    if (file.path == usual || (file.is_absolute && IsDefaultOfSomeBuild(file.path, name))) {
      return file.path.empty() || IsAbsent(file.path, files_) ? NamedFile() : file;
    }
    // This may be a vendor's default, or a file on another machine.
    return file.is_absolute && absl::EndsWith(file.path, name) ? IfPresent(file, remarks) : file;
  }

  // For a file that opensm.conf names, and whose absence is no error but a line in `remarks`.
  NamedFile IfPresent(const NamedFile& file, std::vector<std::string>& remarks) {
    if (file.origin.file.empty() || !IsAbsent(file.path, files_)) return file;
    remarks.push_back(absl::StrCat(file.origin.place, ": ", Printable(file.path),
                                   " does not exist, and is left out"));
    return {};
  }

  absl::Status Read(const NamedFile& named, absl::FunctionRef<absl::Status(const TextFile&)> parse,
                    TextKind kind = TextKind::kConfiguration) {
    if (named.path.empty()) return absl::OkStatus();
    const absl::StatusOr<TextFile> file = files_.Read(named.path, kind);
    if (file.ok()) return parse(*file);
    if (named.origin.file.empty()) return file.status();
    return {file.status().code(), absl::StrCat(named.origin.place, ": ", file.status().message())};
  }

  template <typename T>
  static absl::Status Store(absl::StatusOr<T> parsed, T& target) {
    WEFT_ASSIGN_OR_RETURN(target, std::move(parsed));
    return absl::OkStatus();
  }

  absl::Status ReadTables(const NamedFile& named) {
    options_.lfts_file = named.path;
    const std::string engines = absl::AsciiStrToLower(options_.routing);
    if (std::ranges::count(ListOf(engines), "file") == 0) return absl::OkStatus();
    const auto parse = [&](const TextFile& file) -> absl::Status {
      WEFT_ASSIGN_OR_RETURN(mad::TableDump dump, mad::ReadTableDump(file));
      options_.lfts = std::make_shared<const mad::TableDump>(std::move(dump));
      return absl::OkStatus();
    };
    return Read(named, parse, TextKind::kPasted);
  }

  absl::Status SetQosPolicy(const TextFile& file) {
    if (FirstStatement(file)) {
      return Store(ParseQosPolicy(file, configuration_.warnings), options_.qos.policy);
    }
    configuration_.warnings.push_back(absl::StrCat(Printable(file.name()), " holds no policy"));
    return absl::OkStatus();
  }

  absl::Status RefusePrefixRoutes(const TextFile& file) {
    constexpr absl::string_view kCause =
        "Weft cannot honour prefix_routes_file: its SA gives no path to another subnet";
    if (const std::optional<int> line = FirstStatement(file)) {
      configuration_.refusals.emplace_back(file.Error(*line, kCause).message());
    }
    return absl::OkStatus();
  }

  void WarnOfUnusedQos() {
    const NamedFile& policy = configuration_.files.qos_policy;
    if (!policy.path.empty() && !(policy.is_absolute && !policy.origin.file.empty() &&
                                  absl::EndsWith(policy.path, "/qos-policy.conf"))) {
      configuration_.warnings.push_back(
          absl::StrCat(Printable(policy.path), " is not read, since qos is off"));
    }
    for (const Partition& partition : options_.partitions) {
      if (partition.sl == 0) continue;
      configuration_.warnings.push_back(
          absl::StrFormat("partition 0x%04x has sl=%d, but its paths take SL 0 while qos is off",
                          partition.number, partition.sl));
    }
  }

  FileReader& files_;
  Configuration& configuration_;
  Options& options_;
};

}  // namespace

absl::Status ReadOpenSmConf(const std::string& path, FileReader& files,
                            Configuration& configuration) {
  const std::string usual = configuration.default_folder + "/opensm.conf";
  if (path.empty() && (configuration.default_folder.empty() || IsAbsent(usual, files))) {
    return absl::OkStatus();
  }
  WEFT_ASSIGN_OR_RETURN(const TextFile file,
                        files.Read(path.empty() ? usual : path, TextKind::kConfiguration));
  return ParseOpenSmConf(file, configuration);
}

absl::Status ReadNamedFiles(FileReader& files, Configuration& configuration) {
  return NamedFileReader(files, configuration).ReadAll();
}

absl::Status SetPartitionRules(const TextFile& rules, Configuration& configuration) {
  WEFT_ASSIGN_OR_RETURN(std::vector<Partition> partitions,
                        ParsePartitionsConf(rules, configuration.warnings));
  Options& options = configuration.options;
  configuration.has_partition_rules = true;
  options.partitions_are_given = !partitions.empty();
  options.partitions = partitions.empty() ? DefaultPartitions() : std::move(partitions);
  return absl::OkStatus();
}

}  // namespace weft::sm
