// Reads the files that an SM's options name, and those that OpenSM would read without being told.
#pragma once

#include "absl/status/status.h"
#include "mad/support/file_reader.h"
#include "mad/support/text_file.h"
#include "sm/config/configuration.h"

namespace weft::sm {

// Reads `path` as an opensm.conf. If `path` is empty, it reads the one in the default folder,
// should that exist.
absl::Status ReadOpenSmConf(const std::string& path, FileReader& files,
                            Configuration& configuration);

// Puts the content of `configuration.files` into its options. As in OpenSM, the QoS policy is read
// only if QoS is enabled, the tables only for the `file` engine, and a file at its default path
// need not exist. Errors are INVALID_ARGUMENT, and name the file and line.
absl::Status ReadNamedFiles(FileReader& files, Configuration& configuration);

// Takes `rules` as the content of the partitions file, which is then not read.
absl::Status SetPartitionRules(const TextFile& rules, Configuration& configuration);

}  // namespace weft::sm
