// Field values in text, and patterns over MADs: the MATCH of faults, expectations and filters.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/events.h"
#include "mad/wire/catalog.h"

namespace weft::mad {

// hex:0a0b, or any text if it was `quoted`.
absl::StatusOr<std::vector<uint8_t>> ParseBytes(absl::string_view text, bool quoted);

// A field and a value for it.
struct FieldValue {
  // Numbers are decimal or 0x hex, GIDs are IPv6 text, and bytes are hex:0a0b, or any text if it
  // was `quoted`. Refuses a value that is too wide.
  static absl::StatusOr<FieldValue> Parse(const FieldSpec& field, absl::string_view text,
                                          bool quoted = false);
  static FieldValue Read(const FieldSpec& field, const Mad& mad);

  bool HoldsIn(const Mad& mad) const;
  void WriteTo(Mad& mad) const;
  bool is_zero() const;

  // The value alone, as a scenario writes it.
  std::string text() const;

  FieldSpec field{};
  uint64_t number = 0;         // For decimal and hex fields.
  std::vector<uint8_t> bytes;  // For GIDs and bytes, at the field's full width.
};

struct Match {
  // An RMPP ACK, STOP or ABORT carries the type of its transfer, but is no query or answer: it
  // matches only if `fields` names an rmpp field, or `type` is "*.*".
  bool Matches(NodeId sender, const MadSent& sent) const;

  MadType type;
  std::optional<NodeId> from;
  std::optional<NodeId> to;
  std::vector<FieldValue> fields;
};

}  // namespace weft::mad
