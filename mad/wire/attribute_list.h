// Every attribute that has a name, with its field table. A new attribute needs one line in
// attribute_list.cc to be printed, matched and sent by scenarios.
#pragma once

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct AttributeEntry {
  // kSubnLidRouted stands for both kinds of SMP; none, for an attribute of every class.
  std::optional<MgmtClass> mgmt_class;
  AttributeId id;
  absl::string_view name;
  std::vector<FieldSpec> fields;  // Its own, then HeaderFieldsOf its class.
  std::vector<absl::string_view> key_fields;
};

// An attribute of every class is listed for each class that has headers of its own, and last with
// no class.
const std::vector<AttributeEntry>& AttributeList();

// The fields of the common header, then those of that class's own headers.
const std::vector<FieldSpec>& HeaderFieldsOf(std::optional<MgmtClass> mgmt_class);

}  // namespace weft::mad
