// Sets options by the names and in the spelling of opensm.conf.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sm/config/configuration.h"

namespace weft::sm {

class OptionSetters {
 public:
  // `configuration` must outlive it.
  explicit OptionSetters(Configuration& configuration);
  ~OptionSetters();

  // Of all the options that OpenSM has, whether Weft honours them or not.
  std::vector<std::string> Names() const;

  // A file is only named here, and not yet read. NOT_FOUND for a name that is not in Names();
  // INVALID_ARGUMENT, as "PLACE: CAUSE", for a bad value.
  absl::Status Set(const std::string& name, absl::string_view value, const Origin& origin);

 private:
  class Table;

  Configuration& configuration_;
  const std::unique_ptr<Table> table_;
};

}  // namespace weft::sm
