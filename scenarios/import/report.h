// What a user's capture or log holds, in one form: who sent which MAD to whom, and when.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/support/text_file.h"
#include "mad/support/time.h"
#include "mad/wire/mad.h"

namespace weft::scenarios {

struct Party {
  bool Has(Lid other) const;
  bool Has(const Gid& other) const;

  std::string address;  // For people: "LID 4", "10.0.0.2" or "the client".
  Lid lid;              // What is not known is 0.
  Gid gid;
  Guid ca_guid;
  // The addresses of its other ports, which the scenario plays with the first.
  std::vector<Lid> other_lids;
  std::vector<Gid> other_gids;
  bool is_switch = false;
  bool runs_sm = false;  // Whether the scenario starts an SM there, beside that of our side.
};

struct ReportedMad {
  std::string place;  // "frame 7" or "line 12".
  Duration time{};    // Since the first; it never falls.
  size_t from = 0;    // Indices into the parties.
  size_t to = 0;
  mad::Mad mad;
};

// Something in an ordinary OpenSM log that no recorded MAD can stand for.
struct Incident {
  enum class Kind : uint8_t { kTimeout, kBecameStandby, kBecameMaster };

  Kind kind = Kind::kTimeout;
  std::string place;
  Duration time{};   // On the same clock as the MADs.
  size_t party = 0;  // The node that did not answer, or the other SM.
  std::string smp;   // The type of what timed out.
};

// Ends the note of something that the scenario expects as it was recorded, and will not get.
inline constexpr absl::string_view kRunStopsHere = "; the run will fail there";

struct Report {
  // Where a note first applies, and how often it does.
  struct Note {
    std::string first_place;
    uint64_t count = 0;
  };

  // Notes something that the scenario lacks or has otherwise.
  void NotKept(const ReportedMad& where, absl::string_view what) {
    AddNote("not kept: ", what, where.place);
  }
  // Notes something that the scenario has, although the recording shows only its effect.
  void Infer(const ReportedMad& where, absl::string_view what) {
    AddNote("inferred: ", what, where.place);
  }
  void AddNote(absl::string_view kind, absl::string_view what, const std::string& place);

  // The time that passes before the MAD at `place`, if the recording's clock says `recorded`. A
  // clock that was set back or forward is no reason to wait for years, so a long gap is cut and
  // noted.
  Duration Gap(Duration recorded, const std::string& place);

  // All that the user should know of the import, a line each. They are safe for a terminal.
  std::vector<std::string> Remarks() const;

  std::vector<Party> parties;
  std::vector<ReportedMad> mads;
  std::vector<Incident> incidents;
  std::optional<size_t> author;            // The party that wrote a log.
  std::map<std::string, uint64_t> unused;  // How many of what, such as "directed SMP(s)".
  std::map<std::string, Note> notes;       // By their text.
  std::vector<std::string> remarks;        // Those that are about the whole recording.
  std::string link_rate;                   // Such as "1xSDR", if a log's refusal turns on it.
};

// A pcap or pcapng file.
absl::StatusOr<Report> ReadCaptureReport(const std::string& path);

// An OpenSM log of any age: its MAD dumps or, if it has none, its errors, traps and changes of
// state.
absl::StatusOr<Report> ReadLogReport(const TextFile& file);

// The output of Linux's ib_cm and rdma_cm tracepoints, from tracefs, trace-cmd or perf.
bool HasCmTracepoints(const TextFile& file);
absl::StatusOr<Report> ReadTracepointReport(const TextFile& file);

}  // namespace weft::scenarios
