// What an ordinary OpenSM log, which has no MAD dumps, tells of: traps, timeouts, refused joins and
// changes of master.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {

// A trap or a refused join becomes a request and its answer among the report's MADs. What no MAD
// can stand for becomes one of its incidents.
class IncidentReader {
 public:
  // `report` must outlive this. Its only party is the log's author.
  explicit IncidentReader(Report& report) : report_(report) {}

  // `message` is one entry of the log. `time` counts from the log's start, and may fall.
  void Read(absl::string_view message, const std::string& place, Duration time);

 private:
  void ReadTrap(absl::string_view message);
  void ReadRefusedJoin(absl::string_view message);
  void ReadUnfitJoin(absl::string_view message);
  void ReadTimeout(absl::string_view message);
  void ReadChangeOfState(bool is_master);

  Duration Now();
  size_t PartyFor(Party party);
  void AddExchange(size_t client, const mad::Mad& request, const mad::Mad& answer);

  Report& report_;
  std::map<std::string, size_t> parties_;
  std::set<Gid> groups_;  // Those that the report has made so far.
  bool is_standby_ = false;
  std::string place_;                    // Of the line that is being read.
  Duration logged_{};                    // Its time in the log.
  std::optional<Duration> last_logged_;  // That of the last line that was used.
  Duration now_{};                       // Its time in the report.
};

}  // namespace weft::scenarios
