// The fields of a recorded CM message, as a scenario gives them. What our side chose in the
// recording it will choose differently in the run, so those identifiers become references.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "cm/protocol.h"
#include "mad/match.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/import/script.h"

namespace weft::scenarios {

// Every message starts with it, but for a SIDR_REP, which has the asker's request ID there.
inline CommId SenderIdOf(const mad::Mad& mad) { return mad.Get(mad::kReq.local_comm_id); }

// " private=hex:0a0b", or empty.
std::string PrivateOption(const mad::Mad& mad);

class CmFields {
 public:
  explicit CmFields(Script& script) : script_(script) {}

  // For `send`: all but the addresses, and what is the default there.
  std::string ToSend(const ReportedMad& reported) const;
  // For `expect`: those that say what it answers, and how. If it brings new identifiers of our
  // side, the text ends in as=, and later fields refer to them.
  std::string ToExpect(const ReportedMad& reported, const std::string& connection);

 private:
  enum class Kind : uint8_t { kCommId, kQpn, kTid };

  std::string TextOf(const mad::FieldValue& value, Kind kind) const;

  Script& script_;
  std::map<std::pair<Kind, uint64_t>, std::string> references_;
};

}  // namespace weft::scenarios
