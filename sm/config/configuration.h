// An SM's configuration while it is being read. It is built in this order:
//
//   1. ReadOpenSmConf, and then OptionSetters::Set for each flag that overrides the file;
//   2. SettleOptions;
//   3. ReadNamedFiles.
//
// After that `options` is ready for Options::Validate. After an error it must be thrown away.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mad/ids.h"
#include "sm/config/options.h"

namespace weft::sm {

// Where stock OpenSM keeps opensm.conf and the files beside it.
inline constexpr char kOpenSmFolder[] = "/etc/opensm";
inline constexpr char kOpenSmLog[] = "/var/log/opensm.log";

// Where an option got its value.
struct Origin {
  std::string place;  // For messages: "opensm.conf:12", or a flag.
  std::string file;   // A relative path counts from its folder. It is empty for a flag.
};

struct NamedFile {
  std::string path;  // Empty for none.
  Origin origin;
  bool is_absolute = false;  // Whether it was written so.
};

struct NamedFiles {
  NamedFile partitions;
  NamedFile qos_policy;
  NamedFile root_guids;
  NamedFile compute_node_guids;
  NamedFile lfts;
  NamedFile node_names;
  NamedFile prefix_routes;
};

// The options that concern the process around the SM.
struct ProcessOptions {
  Guid port_guid;        // Of the port to run on; 0 for any.
  std::string log_file;  // Empty for standard error.
  bool appends_to_log = true;
  bool is_verbose = false;
};

struct Configuration {
  struct Setting {
    std::string value;
    Origin origin;
  };

  Options options;
  NamedFiles files;
  ProcessOptions process;

  // The folder that stands for kOpenSmFolder, and whose files are read even if no option names
  // them. If it is empty, only what is named is read.
  std::string default_folder;
  // The opensm.conf that has been read. It is empty if there was none, or it held no option.
  std::string opensm_conf;
  // Whether `options` has its partitions already, so that no file is to be read for them.
  bool has_partition_rules = false;

  // These wait for SettleOptions, since each overrides another option wherever it stands.
  bool no_partition_enforcement = false;
  bool only_original_rates = false;
  // The last value of each of OpenSM's options that Weft does not have, by name.
  std::map<std::string, Setting> unsupported;

  // Each of these is a whole line for the user, and is safe for a terminal.
  std::vector<std::string> warnings;
  // What Weft cannot do although it bears on who manages the subnet, or on who may reach whom. An
  // SM must not start on a real port with any of these.
  std::vector<std::string> refusals;
};

// Resolves the options that depend on each other, and reports those that Weft does not have.
void SettleOptions(Configuration& configuration);

// FAILED_PRECONDITION if `next` has lost all of opensm.conf or all partition rules, as it does when
// their file is missing or empty for a moment.
absl::Status CheckNoFileIsLost(const Configuration& running, const Configuration& next);

// Prepares `next` to replace the options of a master. Unless `next` may reconfigure the subnet, it
// keeps the running prefix and LMC, with a warning.
void KeepRunningAddresses(const Options& running, Configuration& next);

}  // namespace weft::sm
