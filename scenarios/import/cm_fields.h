// The fields of a recorded CM message, as a scenario gives them. What our side chose in the
// recording it will choose differently in the run, so those identifiers become references.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "absl/strings/string_view.h"
#include "mad/match.h"
#include "scenarios/import/script.h"

namespace weft::scenarios {

// Whether a field of that name is a comm ID, a QPN, a CA GUID, or part of the MAD's header.
bool IsIdentifier(absl::string_view name);
// Whether it follows from the simulated fabric: an address, or a path's rate.
bool IsOfTheFabric(absl::string_view name);

// `reason` is empty, or continues the sentence.
void NoteFieldNotKept(const ReportedMad& reported, const mad::FieldSpec& field,
                      absl::string_view reason, Report& report);

class CmFields {
 public:
  // `script` must outlive this.
  explicit CmFields(Script& script) : script_(script) {}

  // For `send`: all but the addresses, and what is the default there. `refusal` is our side's
  // answer to a request that its CM turned away, or null.
  std::string ToSend(const ReportedMad& theirs, const ReportedMad* refusal) const;

  // For `expect`: those that say what it answers, and how.
  std::string ToExpect(const ReportedMad& ours) const;

  // Makes later fields refer to our side's identifiers in `ours`, which an `expect` has named
  // `label`. That expectation must be written first.
  void Introduce(const ReportedMad& ours, const std::string& label);
  // "$client1_req.local_comm_id", or the number itself if nothing has introduced it.
  std::string ReferenceTo(CommId ours) const;
  // For a recorded comm ID that a new ID is about to take.
  void Forget(CommId ours);

 private:
  enum class Kind : uint8_t { kCommId, kQpn, kTid };
  // A later connection may have the same QPN or TID, so our side's comm ID goes with each value.
  using Key = std::tuple<Kind, CommId, uint64_t>;

  std::string TextOf(const mad::FieldValue& value, Kind kind, CommId ours) const;
  std::string PathToSend(const ReportedMad& req, const ReportedMad* refusal) const;

  Script& script_;
  std::map<Key, std::string> references_;
};

}  // namespace weft::scenarios
