// Which nodes a client sits on, and how they look to it.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fabric/fabric.h"
#include "programs/preload/protocol.h"

namespace weft::programs {

struct Place {
  NodeId node;
  std::optional<PortNumber> port;  // The default port, if one was named.
};

// `text` is NODE or NODE:PORT, or several with commas between; empty, it stands for the first
// cabled host port. The result is never empty. Errors are INVALID_ARGUMENT.
absl::StatusOr<std::vector<Place>> FindPlaces(const fabric::Topology& topology,
                                              const fabric::NodeNames& names,
                                              absl::string_view text);

// The port that was named, or else the first that is Active, or else the first with a cable.
PortNumber DefaultPort(const fabric::Fabric& fabric, const Place& place);

// Of the link that an end port has, or would have.
mad::LinkRate RateOf(const fabric::Port& port);

dropin::Device DescribeDevice(const fabric::Fabric& fabric, const Place& place);

}  // namespace weft::programs
