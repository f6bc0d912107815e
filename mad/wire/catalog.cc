#include "mad/wire/catalog.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "mad/wire/attribute_list.h"

namespace weft::mad {
namespace {

constexpr std::array<std::pair<MgmtClass, const char*>, 4> kClassNames = {{
    {MgmtClass::kSubnAdm, "SubnAdm"},  // Before its prefix.
    {MgmtClass::kSubnLidRouted, "Subn"},
    {MgmtClass::kPerf, "Perf"},
    {MgmtClass::kCm, "ComMgt"},
}};

constexpr std::array<std::pair<Method, const char*>, 15> kMethodNames = {{
    {Method::kGet, "Get"},
    {Method::kSet, "Set"},
    {Method::kGetResp, "GetResp"},
    {Method::kSend, "Send"},
    {Method::kTrap, "Trap"},
    {Method::kTrapRepress, "TrapRepress"},
    {Method::kReport, "Report"},
    {Method::kReportResp, "ReportResp"},
    {Method::kGetTable, "GetTable"},
    {Method::kGetTableResp, "GetTableResp"},
    {Method::kGetTraceTable, "GetTraceTable"},
    {Method::kGetMulti, "GetMulti"},
    {Method::kGetMultiResp, "GetMultiResp"},
    {Method::kDelete, "Delete"},
    {Method::kDeleteResp, "DeleteResp"},
}};

// What rdma-core's headers and OpenSM's logs call a field, in the form that Folded gives.
constexpr std::array<std::pair<const char*, const char*>, 5> kFieldAliases = {{
    {"tid", "transactionid"},
    {"attrid", "attributeid"},
    {"attrmod", "attributemodifier"},
    {"compmask", "componentmask"},
    {"segnum", "segmentnumber"},
}};

MgmtClass FamilyOf(const Mad& mad) {
  return mad.is_smp() ? MgmtClass::kSubnLidRouted : mad.mgmt_class();
}

std::string Folded(absl::string_view name) {
  std::string folded = absl::AsciiStrToLower(name);
  std::erase(folded, '_');
  return folded;
}

// Whether Folded(name) is `folded`.
bool FoldsTo(absl::string_view name, absl::string_view folded) {
  for (const char letter : name) {
    if (letter == '_') continue;
    if (folded.empty() || folded.front() != absl::ascii_tolower(letter)) return false;
    folded.remove_prefix(1);
  }
  return folded.empty();
}

absl::string_view WithoutHeaderPrefix(absl::string_view name) {
  for (const char* prefix : {"mad.", "smp.", "rmpp.", "sa."}) {
    if (absl::ConsumePrefix(&name, prefix)) break;
  }
  return name;
}

template <typename Table, typename Key>
const char* NameIn(const Table& table, Key key) {
  const auto found =
      std::find_if(table.begin(), table.end(), [&](const auto& row) { return row.first == key; });
  return found == table.end() ? nullptr : found->second;
}

std::string MethodName(MgmtClass mgmt_class, Method method) {
  const char* class_name = NameIn(kClassNames, mgmt_class);
  const char* method_name = NameIn(kMethodNames, method);
  if (class_name != nullptr && method_name != nullptr) return absl::StrCat(class_name, method_name);
  return absl::StrFormat("Class0x%02x_0x%02x", static_cast<unsigned>(mgmt_class),
                         static_cast<unsigned>(method));
}

absl::StatusOr<std::pair<MgmtClass, Method>> ParseMethod(absl::string_view name) {
  for (const auto& [mgmt_class, class_name] : kClassNames) {
    if (!absl::StartsWithIgnoreCase(name, class_name)) continue;
    const absl::string_view rest = name.substr(std::strlen(class_name));
    for (const auto& [method, method_name] : kMethodNames) {
      if (absl::EqualsIgnoreCase(rest, method_name)) return std::pair(mgmt_class, method);
    }
  }
  if (absl::string_view numbers = name; absl::ConsumePrefix(&numbers, "Class")) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(numbers, absl::MaxSplits('_', 1));
    const uint64_t mgmt_class = ParseNumber(parts.first).value_or(UINT64_MAX);
    const uint64_t method = ParseNumber(parts.second).value_or(UINT64_MAX);
    if (mgmt_class <= UINT8_MAX && method <= UINT8_MAX) {
      const bool directed = static_cast<MgmtClass>(mgmt_class) == MgmtClass::kSubnDirected;
      return std::pair(directed ? MgmtClass::kSubnLidRouted : static_cast<MgmtClass>(mgmt_class),
                       static_cast<Method>(method));
    }
  }
  std::vector<std::string> known;
  for (const auto& mgmt_class : kClassNames) {
    for (const auto& method : kMethodNames)
      known.push_back(MethodName(mgmt_class.first, method.first));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown method '", Printable(name), "'", DidYouMean(name, known)));
}

const AttributeEntry* FindEntry(MgmtClass mgmt_class, AttributeId id) {
  for (const AttributeEntry& entry : AttributeList()) {
    if (entry.id == id && entry.mgmt_class.value_or(mgmt_class) == mgmt_class) return &entry;
  }
  return nullptr;
}

// With no class, an attribute of every class is found in its classless form.
absl::StatusOr<const AttributeEntry*> FindEntry(std::optional<MgmtClass> mgmt_class,
                                                absl::string_view name) {
  const std::string wanted = Folded(name);
  const AttributeEntry* found = nullptr;
  const auto is_of_class = [&](const AttributeEntry& entry) {
    return !mgmt_class || entry.mgmt_class.value_or(*mgmt_class) == mgmt_class;
  };
  for (const AttributeEntry& entry : AttributeList()) {
    if (is_of_class(entry) && FoldsTo(entry.name, wanted) && (found == nullptr || !mgmt_class))
      found = &entry;
  }
  if (found != nullptr) return found;
  std::vector<std::string> known;
  for (const AttributeEntry& entry : AttributeList()) {
    if (is_of_class(entry)) known.emplace_back(entry.name);
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown attribute '", Printable(name), "'",
                                                 mgmt_class ? " for this method" : "",
                                                 DidYouMean(name, known)));
}

absl::StatusOr<FieldSpec> RawByte(absl::string_view index) {
  static const auto& names = *[] {
    auto* all = new std::array<std::string, Mad::kSize>;
    for (size_t i = 0; i < all->size(); ++i) (*all)[i] = absl::StrCat("byte.", i);
    return all;
  }();
  const uint64_t byte = ParseNumber(index).value_or(UINT64_MAX);
  if (byte >= Mad::kSize) {
    return absl::InvalidArgumentError(
        absl::StrCat("'byte.", Printable(index), "' is not in a MAD, which has bytes 0 to 255"));
  }
  return MadField<Hex<uint8_t>>(names[byte].c_str(), Byte(byte), Bits(8));
}

}  // namespace

absl::StatusOr<MadType> MadType::Parse(absl::string_view name) {
  MadType type;
  const size_t dot = name.find('.');
  if (dot == absl::string_view::npos) {
    const auto message = FindEntry(MgmtClass::kCm, name);
    if (message.ok() && (*message)->mgmt_class == MgmtClass::kCm) {
      return Of(MakeMad(MgmtClass::kCm, Method::kSend, (*message)->id));
    }
    std::vector<std::string> known;
    for (const AttributeEntry& entry : AttributeList()) {
      const bool is_message = entry.mgmt_class == MgmtClass::kCm;
      known.push_back(absl::StrCat(is_message ? "" : "*.", entry.name));
    }
    return absl::InvalidArgumentError(absl::StrCat("'", Printable(name),
                                                   "' is neither a CM message nor Method.Attribute",
                                                   DidYouMean(name, known)));
  }
  if (const absl::string_view method = name.substr(0, dot); method != "*") {
    const auto parsed = ParseMethod(method);
    if (!parsed.ok()) return parsed.status();
    std::tie(type.class_, type.method_) = *parsed;
  }
  const absl::string_view attribute = name.substr(dot + 1);
  if (attribute == "*") return type;
  if (const uint64_t id = ParseNumber(attribute).value_or(UINT64_MAX); id <= UINT16_MAX) {
    type.attribute_ = id;
    if (type.class_) type.entry_ = FindEntry(*type.class_, *type.attribute_);
    return type;
  }
  const auto entry = FindEntry(type.class_, attribute);
  if (!entry.ok()) return entry.status();
  type.entry_ = *entry;
  type.attribute_ = type.entry_->id;
  if (!type.class_) type.class_ = type.entry_->mgmt_class;
  return type;
}

MadType MadType::Of(const Mad& mad) {
  MadType type;
  type.class_ = FamilyOf(mad);
  type.method_ = mad.method();
  type.attribute_ = mad.attribute_id();
  type.entry_ = FindEntry(FamilyOf(mad), mad.attribute_id());
  return type;
}

std::string MadType::name() const {
  if (entry_ != nullptr && entry_->mgmt_class == MgmtClass::kCm && method_ == Method::kSend) {
    return std::string(entry_->name);
  }
  const std::string method = class_ && method_ ? MethodName(*class_, *method_) : "*";
  if (entry_ != nullptr) return absl::StrCat(method, ".", entry_->name);
  return attribute_ ? absl::StrFormat("%s.0x%04x", method, *attribute_) : method + ".*";
}

bool MadType::Includes(const Mad& mad) const {
  return attribute_.value_or(mad.attribute_id()) == mad.attribute_id() &&
         method_.value_or(mad.method()) == mad.method() &&
         class_.value_or(FamilyOf(mad)) == FamilyOf(mad);
}

std::optional<Mad> MadType::Blank() const {
  if (!class_ || !method_ || !attribute_) return std::nullopt;
  return MakeMad(*class_, *method_, *attribute_);
}

const std::vector<FieldSpec>& MadType::fields() const {
  return entry_ != nullptr ? entry_->fields : HeaderFieldsOf(class_);
}

absl::Span<const absl::string_view> MadType::key_fields() const {
  if (entry_ == nullptr) return {};
  return entry_->key_fields;
}

absl::StatusOr<FieldSpec> MadType::FindField(absl::string_view name) const {
  for (const FieldSpec& field : fields()) {
    if (name == field.name) return field;
  }
  if (absl::string_view index = name; absl::ConsumePrefix(&index, "byte.")) return RawByte(index);

  const bool in_header = WithoutHeaderPrefix(name) != name;
  std::string wanted = Folded(WithoutHeaderPrefix(name));
  if (const char* proper = NameIn(kFieldAliases, absl::string_view(wanted))) wanted = proper;
  std::vector<std::string> known;
  for (const FieldSpec& field : fields()) {
    known.emplace_back(field.name);
    const absl::string_view bare = WithoutHeaderPrefix(field.name);
    if (FoldsTo(bare, wanted) && (!in_header || bare != field.name)) return field;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(this->name(), " has no field '", Printable(name), "'", DidYouMean(name, known)));
}

}  // namespace weft::mad
