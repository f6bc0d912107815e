#include "scenarios/language/scope.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {
namespace {

absl::Status CheckName(absl::string_view name) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (!name.empty() && std::all_of(name.begin(), name.end(), allowed)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("'", Printable(name), "' cannot be a name: use letters, digits, '_' and '-'"));
}

// A value that belongs to no MAD, typed as the field of one would be.
template <typename T>
mad::FieldValue Property(const char* name, unsigned bits, T value) {
  const mad::MadField<T> field(name, mad::Byte(0), mad::Bits(bits));
  return mad::FieldValue::Read(field, mad::Mad().Set(field, value));
}

absl::StatusOr<mad::FieldValue> FindProperty(const std::vector<mad::FieldValue>& properties,
                                             const char* owner, absl::string_view name) {
  std::vector<std::string> known;
  for (const mad::FieldValue& property : properties) {
    if (name == property.field.name) return property;
    known.emplace_back(property.field.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(owner, " has no field '", Printable(name), "'", DidYouMean(name, known)));
}

// A line about a member that cannot exist would hold whatever happened.
absl::Status CheckMayExist(const IdSelector& id) {
  const IdName& root = *id.root;
  if (root.group_size && id.path.front() >= root.group_size) {
    return absl::InvalidArgumentError(absl::StrCat("there is no '", id.text, "'; the group '",
                                                   root.name, "' has ", *root.group_size,
                                                   " member(s), counted from 0"));
  }
  const size_t levels = id.path.size() - (root.is_group ? 1 : 0);
  if ((levels > 0 && !root.roles.Has(IdRole::kListener)) ||
      (levels > 1 && !root.request_roles.Has(IdRole::kListener))) {
    return absl::InvalidArgumentError(absl::StrCat("there is no '", id.text,
                                                   "', since only a listener is given IDs; write '",
                                                   id.text.substr(0, id.text.rfind('.')), "'"));
  }
  return absl::OkStatus();
}

}  // namespace

bool IdSelector::Selects(const Application& application) const {
  const Application* at = &application;
  for (auto step = path.rbegin(); step != path.rend(); ++step) {
    if (at->parent == nullptr || step->value_or(at->index) != at->index) return false;
    at = at->parent;
  }
  return at == root->bound;
}

std::vector<Application*> IdSelector::Expand() const {
  if (root->bound == nullptr) return {};
  std::vector<Application*> level = {root->bound};
  for (const std::optional<size_t>& step : path) {
    std::vector<Application*> next;
    for (const Application* parent : level) {
      if (!step) {
        next.insert(next.end(), parent->members.begin(), parent->members.end());
      } else if (*step < parent->members.size()) {
        next.push_back(parent->members[*step]);
      }
    }
    level = std::move(next);
  }
  return level;
}

bool IdSelector::is_single() const {
  return std::find(path.begin(), path.end(), std::nullopt) == path.end();
}

std::vector<NodeId> Scope::HostsWithCm() const {
  std::vector<NodeId> hosts;
  for (uint32_t index = 0; index < topology_.nodes().size(); ++index) {
    const NodeId node(index);
    if (topology_.node(node).is_switch() || scripted(node)) continue;
    if (topology_.port(topology_.DefaultPort(node)).peer) hosts.push_back(node);
  }
  return hosts;
}

IdName* Scope::FindId(absl::string_view name) {
  const auto found = ids_.find(std::string(name));
  return found == ids_.end() ? nullptr : &found->second;
}

std::vector<std::string> Scope::IdNames() const {
  std::vector<std::string> names;
  names.reserve(ids_.size());
  for (const auto& [name, id] : ids_) names.push_back(name);
  return names;
}

absl::StatusOr<IdName*> Scope::DeclareId(absl::string_view name, int line) {
  WEFT_RETURN_IF_ERROR(CheckName(name));
  IdName& id = ids_[std::string(name)];
  if (id.line != 0 && !id.made_by_failed_call) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", name, "' has named an ID since line ", id.line));
  }
  id = {.name = std::string(name), .line = line};
  return &id;
}

absl::StatusOr<IdSelector> Scope::Select(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  IdSelector selector{.text = Printable(text), .root = FindId(parts[0])};
  if (selector.root == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown ID '", Printable(parts[0]), "'", DidYouMean(parts[0], IdNames())));
  }
  if (parts.size() == 1 && selector.root->is_group) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is a group; write ", text,
                                                   ".* for all of it, or ", text, ".0 for one"));
  }
  if (parts.size() > 1 && !selector.root->has_members) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", parts[0], "' is neither a group nor a listener, so there is no '",
                     selector.text, "'"));
  }
  for (const absl::string_view part : absl::MakeSpan(parts).subspan(1)) {
    selector.path.emplace_back(ParseNumber(part));
    if (part != "*" && !selector.path.back()) {
      return absl::InvalidArgumentError(
          absl::StrCat("in '", selector.text, "', a '.' must be followed by a number or '*'"));
    }
  }
  WEFT_RETURN_IF_ERROR(CheckMayExist(selector));
  return selector;
}

void Scope::AddRole(const IdSelector& id, IdRole role) {
  (id.names_requests() ? id.root->request_roles : id.root->roles).Add(role);
  if (IdName* listener = FindId(id.root->listener)) listener->request_roles.Add(role);
}

IdRoles Scope::RolesOf(const IdSelector& id) {
  IdRoles roles = id.names_requests() ? id.root->request_roles : id.root->roles;
  const IdName* listener = FindId(id.root->listener);
  if (listener != nullptr) roles.Add(listener->request_roles);
  if (listener != nullptr || id.names_requests()) roles.Add(IdRole::kPassive);
  return roles;
}

void Scope::LoseIdsOn(NodeId node, int line) {
  for (auto& [name, id] : ids_) {
    if (id.node == node && id.lost_on_line == 0) id.lost_on_line = line;
  }
}

absl::StatusOr<Capture*> Scope::DeclareCapture(absl::string_view name, const mad::MadType& type) {
  WEFT_RETURN_IF_ERROR(CheckName(name));
  Capture& capture = captures_[std::string(name)];
  capture.type = type;
  return &capture;
}

absl::Status Scope::DeclareWork(absl::string_view name) {
  WEFT_RETURN_IF_ERROR(CheckName(name));
  works_.emplace(name);
  return absl::OkStatus();
}

absl::Status Scope::FindWork(absl::string_view name) const {
  if (works_.contains(std::string(name))) return absl::OkStatus();
  const std::vector<std::string> known(works_.begin(), works_.end());
  return absl::InvalidArgumentError(
      absl::StrCat("no earlier post or receive has as=", Printable(name), DidYouMean(name, known)));
}

absl::StatusOr<mad::FieldValue> Scope::Resolve(absl::string_view reference) {
  const size_t first_dot = reference.find('.');
  if (first_dot == absl::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("'$", Printable(reference), "' names no field; write $NAME.field"));
  }
  const absl::string_view name = reference.substr(0, first_dot);
  if (const auto capture = captures_.find(std::string(name)); capture != captures_.end()) {
    WEFT_ASSIGN_OR_RETURN(const mad::FieldSpec field,
                          capture->second.type.FindField(reference.substr(first_dot + 1)));
    return mad::FieldValue::Read(field, capture->second.mad);
  }
  const size_t last_dot = reference.rfind('.');
  const absl::string_view owner = reference.substr(0, last_dot);
  const absl::string_view field = reference.substr(last_dot + 1);
  if (FindId(name) != nullptr) return ResolveIdField(owner, field);
  if (const auto node = node_names_.Find(owner); node.ok()) return ResolveNodeField(*node, field);

  std::vector<std::string> known;
  known.reserve(captures_.size() + ids_.size() + node_names_.all().size());
  for (const auto& [captured, capture] : captures_) known.push_back(captured);
  for (const auto& [id, unused] : ids_) known.push_back(id);
  known.insert(known.end(), node_names_.all().begin(), node_names_.all().end());
  return absl::InvalidArgumentError(
      absl::StrCat("no earlier line has as=", Printable(name), DidYouMean(name, known)));
}

absl::StatusOr<mad::FieldValue> Scope::ResolveIdField(absl::string_view id,
                                                      absl::string_view field) {
  WEFT_ASSIGN_OR_RETURN(const IdSelector selector, Select(id));
  if (!selector.is_single()) {
    return absl::InvalidArgumentError(absl::StrCat("'$", selector.text, "' is more than one ID"));
  }
  CommId comm_id;
  Qpn qpn;
  if (run_ != nullptr) {
    const std::vector<Application*> found = selector.Expand();
    if (found.empty()) return absl::NotFoundError(absl::StrCat(selector.text, " does not exist"));
    comm_id = found[0]->comm_id;
    qpn = found[0]->qpn();
  }
  return FindProperty({Property("comm_id", 32, comm_id), Property("qpn", 24, qpn)}, "an ID", field);
}

absl::StatusOr<mad::FieldValue> Scope::ResolveNodeField(NodeId node,
                                                        absl::string_view field) const {
  const fabric::PortRef port = topology_.DefaultPort(node);
  Lid lid;
  Gid gid;
  if (run_ != nullptr) {
    lid = run_->world().fabric().port(port).lid();
    gid = run_->world().fabric().port(port).gid();
  }
  return FindProperty({Property("lid", 16, lid), Property("gid", 128, gid),
                       Property("guid", 64, topology_.node(node).guid),
                       Property("port_guid", 64, topology_.port(port).guid)},
                      "a node", field);
}

}  // namespace weft::scenarios
