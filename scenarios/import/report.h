// What a user's capture or log holds, in one form: who sent which MAD to whom, and when.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/support/text_file.h"
#include "mad/support/time.h"
#include "mad/wire/mad.h"

namespace weft::scenarios {

struct Party {
  std::string address;  // For people: "LID 4", "10.0.0.2" or "the client".
  Lid lid;              // What is not known is 0.
  Gid gid;
  Guid ca_guid;
};

struct ReportedMad {
  std::string place;  // "frame 7" or "line 12".
  Duration time{};    // Since the first; it never falls.
  size_t from = 0;    // Indices into the parties.
  size_t to = 0;
  mad::Mad mad;
};

struct Report {
  std::vector<Party> parties;
  std::vector<ReportedMad> mads;
  std::optional<size_t> author;            // The party that wrote a log.
  std::map<std::string, uint64_t> unused;  // How many of what, such as "directed SMP(s)".
  std::vector<std::string> remarks;
};

// A pcap or pcapng file.
absl::StatusOr<Report> ReadCaptureReport(const std::string& path);

// The MAD dumps of an OpenSM log, of any age.
absl::StatusOr<Report> ReadLogReport(const TextFile& file);

}  // namespace weft::scenarios
