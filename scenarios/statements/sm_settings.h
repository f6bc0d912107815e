// The keys of `sm start` and `sm sweep`. They are kept apart from the options that they yield, so
// that a later statement can add keys and have the files read again.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "mad/support/file_reader.h"
#include "scenarios/language/arguments.h"
#include "sm/config/configuration.h"

namespace weft::scenarios {

class SmSettings {
 public:
  // Takes the statement's keys. A file that they name must exist, but is not yet parsed.
  explicit SmSettings(Arguments& arguments);
  // For an SM that no statement has started: no keys, and `options` in place of the defaults.
  explicit SmSettings(sm::Options options) : base_(std::move(options)) {}

  // These settings, with each key of `later` in place of the same key here.
  SmSettings With(const SmSettings& later) const;

  // Reads the files, and lays the keys over them. Errors are mistakes in the files; the result's
  // options have not been validated. What a real port would refuse is among its warnings.
  absl::StatusOr<sm::Configuration> Load(FileReader& files) const;

 private:
  using Edit = std::function<absl::Status(sm::Configuration&)>;

  void ReadValues(Arguments& arguments);
  void ReadFileNames(Arguments& arguments);

  sm::Options base_;
  std::string config_;                       // The path of an opensm.conf, or "".
  std::optional<std::string> config_lines_;  // More lines of it.
  std::map<std::string, Edit> edits_;        // By key.
};

}  // namespace weft::scenarios
