// The field tables by name: what lets a scenario say `REJ reason=10`, and a ladder print it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct AttributeEntry;

// A kind of MAD as people name it: "REQ", "SubnSet.PortInfo", "*.Notice" or "SubnGet.*".
class MadType {
 public:
  // Any MAD: "*.*".
  MadType() = default;

  // Numbers stand for what has no name: "Class0x0a_0x01.0xff90", "SubnGet.0xff90".
  static absl::StatusOr<MadType> Parse(absl::string_view name);
  static MadType Of(const Mad& mad);

  std::string name() const;
  bool is_any() const { return !method_ && !attribute_; }
  bool Includes(const Mad& mad) const;

  // A blank MAD of this type, LID-routed if an SMP; nothing if the type has a wildcard.
  std::optional<Mad> Blank() const;

  // The attribute's own fields, then those of the common header and the class's headers. Offsets
  // count from the start of the MAD.
  const std::vector<FieldSpec>& fields() const;

  // One of fields(), or "byte.N". Underscores and a header's prefix are optional: "pkey" finds
  // "p_key", and "hop_count" finds "smp.hop_count".
  absl::StatusOr<FieldSpec> FindField(absl::string_view name) const;

  // The names of the few fields that tell one MAD of this type from the next.
  absl::Span<const absl::string_view> key_fields() const;

 private:
  std::optional<MgmtClass> class_;  // kSubnLidRouted stands for both kinds of SMP.
  std::optional<Method> method_;
  std::optional<AttributeId> attribute_;
  const AttributeEntry* entry_ = nullptr;  // If the attribute has a name.
};

}  // namespace weft::mad
