#include "fabric/topology/generators.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "fabric/topology/shapes.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

using GivenParameters = absl::Span<const GeneratorParameter>;

constexpr int kMaxHostPorts = 2;

const std::string* ValueOf(GivenParameters parameters, absl::string_view key) {
  const auto* found = std::find_if(parameters.begin(), parameters.end(),
                                   [key](const auto& given) { return given.key == key; });
  return found == parameters.end() ? nullptr : &found->value;
}

absl::StatusOr<int> NumberWithin(absl::string_view what, absl::string_view text, int low,
                                 int high) {
  const uint64_t number = ParseNumber(text).value_or(UINT64_MAX);
  if (number < static_cast<uint64_t>(low) || number > static_cast<uint64_t>(high)) {
    return absl::InvalidArgumentError(absl::StrCat(what, " must be a number from ", low, " to ",
                                                   high, ", not '", Printable(text), "'"));
  }
  return static_cast<int>(number);
}

// With no `fallback`, the parameter is required.
absl::StatusOr<int> NumberOf(GivenParameters parameters, absl::string_view key, int low, int high,
                             std::optional<int> fallback = std::nullopt) {
  if (const std::string* text = ValueOf(parameters, key))
    return NumberWithin(key, *text, low, high);
  if (fallback) return *fallback;
  return absl::InvalidArgumentError(absl::StrCat(key, "=N is missing"));
}

absl::Status CheckSize(int64_t nodes, int64_t switch_ports) {
  if (nodes > kMaxNodes) {
    return absl::InvalidArgumentError(absl::StrCat("that is more than the limit of ", kMaxNodes,
                                                   " nodes; a subnet has LIDs for ",
                                                   kLastUnicastLid.value()));
  }
  if (switch_ports > kMaxPorts) {
    return absl::InvalidArgumentError(absl::StrCat("a switch would need ", switch_ports,
                                                   " ports, and can have at most ", kMaxPorts));
  }
  return absl::OkStatus();
}

absl::StatusOr<Topology> GenerateStar(GivenParameters parameters, mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int ports, NumberOf(parameters, "ports", 1, kMaxHostPorts, 1));
  WEFT_ASSIGN_OR_RETURN(const int hosts, NumberOf(parameters, "hosts", 1, kMaxPorts / ports));
  return MakeStar(hosts, ports, rate);
}

absl::StatusOr<Topology> GeneratePair(GivenParameters parameters, mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int ports, NumberOf(parameters, "ports", 1, kMaxHostPorts, 1));
  return MakePair(ports, rate);
}

absl::StatusOr<Topology> GenerateFatTree(GivenParameters parameters, mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int radix, NumberOf(parameters, "radix", 2, kMaxPorts));
  if (radix % 2 != 0) {
    return absl::InvalidArgumentError(absl::StrCat("radix must be even, not ", radix));
  }
  WEFT_RETURN_IF_ERROR(CheckSize(radix * radix * (radix + 5) / 4, radix));
  return MakeFatTree(radix, rate);
}

absl::StatusOr<Topology> GenerateTorusOf(const std::vector<int>& sizes, GivenParameters parameters,
                                         mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int hosts, NumberOf(parameters, "hosts", 1, kMaxPorts, 1));
  int64_t nodes = 1 + hosts;
  for (const int size : sizes) {
    nodes *= size;
    WEFT_RETURN_IF_ERROR(CheckSize(nodes, hosts + 2 * std::ssize(sizes)));
  }
  return MakeTorus(sizes, hosts, rate);
}

absl::StatusOr<Topology> GenerateRing(GivenParameters parameters, mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int switches, NumberOf(parameters, "switches", 2, kMaxNodes / 2));
  return GenerateTorusOf({switches}, parameters, rate);
}

absl::StatusOr<Topology> GenerateTorus(GivenParameters parameters, mad::LinkRate rate) {
  const std::string* dims = ValueOf(parameters, "dims");
  if (dims == nullptr) return absl::InvalidArgumentError("dims is missing, as in dims=4x4");
  std::vector<int> sizes;
  for (const absl::string_view text : absl::StrSplit(*dims, absl::ByAnyChar("xX"))) {
    WEFT_ASSIGN_OR_RETURN(
        const int size, NumberWithin("each size in dims (as in dims=4x4)", text, 2, kMaxNodes / 2));
    sizes.push_back(size);
  }
  return GenerateTorusOf(sizes, parameters, rate);
}

absl::StatusOr<Topology> GenerateDragonfly(GivenParameters parameters, mad::LinkRate rate) {
  WEFT_ASSIGN_OR_RETURN(const int groups, NumberOf(parameters, "groups", 2, kMaxNodes / 2));
  // A balanced dragonfly has h global ports on each of a group's 2h switches.
  int balanced = 2;
  while (balanced * balanced / 2 < groups - 1) balanced += 2;
  WEFT_ASSIGN_OR_RETURN(const int size, NumberOf(parameters, "switches", 1, kMaxPorts, balanced));
  WEFT_ASSIGN_OR_RETURN(const int hosts, NumberOf(parameters, "hosts", 1, kMaxPorts, 1));
  WEFT_RETURN_IF_ERROR(
      CheckSize(int64_t{groups} * size * (1 + hosts), DragonflyRadix(groups, size, hosts)));
  return MakeDragonfly(groups, size, hosts, rate);
}

struct Generator {
  std::string name;
  std::vector<std::string> keys;
  absl::StatusOr<Topology> (*generate)(GivenParameters, mad::LinkRate);
};

std::vector<Generator> AllGenerators() {
  return {{"star", {"hosts", "ports", "rate"}, GenerateStar},
          {"pair", {"ports", "rate"}, GeneratePair},
          {"fattree", {"radix", "rate"}, GenerateFatTree},
          {"ring", {"switches", "hosts", "rate"}, GenerateRing},
          {"torus", {"dims", "hosts", "rate"}, GenerateTorus},
          {"dragonfly", {"groups", "switches", "hosts", "rate"}, GenerateDragonfly}};
}

absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         const std::vector<std::string>& known) {
  return absl::InvalidArgumentError(absl::StrCat("unknown ", kind, " '", Printable(name),
                                                 "' (known: ", absl::StrJoin(known, ", "), ")",
                                                 DidYouMean(name, known)));
}

absl::StatusOr<Topology> RunGenerator(const Generator& generator, GivenParameters parameters) {
  for (const GeneratorParameter& given : parameters) {
    if (std::ranges::count(generator.keys, given.key) == 0) {
      return UnknownName("parameter", given.key, generator.keys);
    }
    if (ValueOf(parameters, given.key) != &given.value) {
      return absl::InvalidArgumentError(absl::StrCat(given.key, " is given twice"));
    }
  }
  const std::string* text = ValueOf(parameters, "rate");
  const auto rate = text == nullptr ? mad::LinkRate() : mad::LinkRate::Parse(*text);
  if (!rate) {
    return absl::InvalidArgumentError(absl::StrCat(
        "rate must be a width and a speed, as in 4xEDR, not '", Printable(*text), "'"));
  }
  return generator.generate(parameters, *rate);
}

}  // namespace

std::vector<std::string> GeneratorNames() {
  std::vector<std::string> names;
  for (const Generator& generator : AllGenerators()) names.push_back(generator.name);
  return names;
}

absl::StatusOr<Topology> Generate(absl::string_view name, GivenParameters parameters) {
  for (const Generator& generator : AllGenerators()) {
    if (!absl::EqualsIgnoreCase(generator.name, name)) continue;
    absl::StatusOr<Topology> topology = RunGenerator(generator, parameters);
    if (topology.ok()) return topology;
    return absl::InvalidArgumentError(absl::StrCat(name, ": ", topology.status().message()));
  }
  return UnknownName("generator", name, GeneratorNames());
}

}  // namespace weft::fabric
