// `expect port`: a port's true PortInfo and counters.
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fabric/data/data_plane.h"
#include "mad/support/text.h"
#include "mad/wire/perf_attributes.h"
#include "scenarios/statements/device_statements.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

using fabric::Counter;

// By Counter.
constexpr std::array kCounterNames = {mad::kPortCountersExtended.port_xmit_data.name,
                                      mad::kPortCountersExtended.port_rcv_data.name,
                                      mad::kPortCountersExtended.port_xmit_pkts.name,
                                      mad::kPortCountersExtended.port_rcv_pkts.name,
                                      mad::kPortCountersExtended.port_unicast_xmit_pkts.name,
                                      mad::kPortCountersExtended.port_unicast_rcv_pkts.name,
                                      mad::kPortCountersExtended.port_multicast_xmit_pkts.name,
                                      mad::kPortCountersExtended.port_multicast_rcv_pkts.name,
                                      mad::kPortCounters.link_downed_counter.name,
                                      mad::kPortCounters.port_rcv_switch_relay_errors.name,
                                      mad::kPortCounters.port_xmit_discards.name,
                                      mad::kPortCounters.port_xmit_constraint_errors.name,
                                      mad::kPortCounters.port_rcv_constraint_errors.name,
                                      mad::kPortCounters.vl15_dropped.name,
                                      mad::kPortCounters.symbol_error_counter.name,
                                      mad::kPortCounters.link_error_recovery_counter.name,
                                      mad::kPortCounters.port_rcv_errors.name,
                                      mad::kPortCounters.local_link_integrity_errors.name,
                                      mad::kPortCounters.port_xmit_wait.name};
static_assert(kCounterNames.size() == static_cast<size_t>(Counter::kXmitWait) + 1);

struct CounterRange {
  size_t counter = 0;
  uint64_t least = 0;
  uint64_t most = 0;
};

// "N", "LOW..HIGH", "LOW.." or "..HIGH".
CounterRange ReadCounterRange(Arguments& arguments, size_t counter, const std::string& text) {
  const std::vector<absl::string_view> ends = absl::StrSplit(text, "..");
  const auto end = [&](absl::string_view number, uint64_t open) {
    return number.empty() && ends.size() == 2 ? open : ParseNumber(number);
  };
  const std::optional<uint64_t> least = end(ends.front(), 0);
  const std::optional<uint64_t> most = end(ends.back(), UINT64_MAX);
  if (ends.size() <= 2 && least && most && *least <= *most) return {counter, *least, *most};
  arguments.Fail(absl::StrCat(kCounterNames[counter], "= takes a number or LOW..HIGH, not '",
                              Printable(text), "'"));
  return {};
}

struct WantedPort {
  // Empty if there is none.
  std::string Difference(fabric::Fabric& fabric) const {
    const fabric::Port& port = fabric.port(PortOf(fabric, place));
    if (state && port.state() != *state) {
      return absl::StrCat("state is ", kStates[static_cast<size_t>(port.state()) - 1]);
    }
    const mad::Mad info =
        mad::MakeDirectedSmp(mad::Method::kGet, mad::PortInfo::kId, 0, {}).set_payload(port.info);
    for (const mad::FieldValue& value : fields) {
      if (value.HoldsIn(info)) continue;
      return absl::StrCat(value.field.name, " is ",
                          mad::FieldValue::Read(value.field, info).text());
    }
    if (!counters.empty()) fabric.data_plane().UpdateCounters(PortOf(fabric, place));
    for (const CounterRange& range : counters) {
      const uint64_t count = port.counters.Get(static_cast<Counter>(range.counter));
      if (count >= range.least && count <= range.most) continue;
      return absl::StrCat(kCounterNames[range.counter], " is ", count);
    }
    return "";
  }

  // By PortState, from 1.
  static constexpr auto kStates =
      std::to_array<absl::string_view>({"DOWN", "INIT", "ARMED", "ACTIVE"});

  Place place;
  std::optional<mad::PortState> state;
  std::vector<mad::FieldValue> fields;
  std::vector<CounterRange> counters;
};

Step ReadExpectPort(Arguments& arguments) {
  const Window window = ReadWindowOrNow(arguments);
  const std::string text = "port " + arguments.UnreadText();
  WantedPort wanted{.place = arguments.Word("a port, as NODE:PORT").AnyPlace()};
  if (const Argument state = arguments.Option("state")) {
    wanted.state = static_cast<mad::PortState>(state.Choice(WantedPort::kStates) + 1);
  }
  for (size_t counter = 0; counter < kCounterNames.size(); ++counter) {
    if (const Argument range = arguments.Option(kCounterNames[counter])) {
      wanted.counters.push_back(ReadCounterRange(arguments, counter, range.Text()));
    }
  }
  wanted.fields = arguments.Fields(mad::MadType::Parse("SubnGet.PortInfo").value());
  for (const mad::FieldValue& value : wanted.fields) {
    // The fields of a MAD's headers have a prefix, such as "mad.".
    if (absl::string_view(value.field.name).find('.') == absl::string_view::npos) continue;
    arguments.Fail(absl::StrCat("a port has no field '", value.field.name, "'"));
  }
  if (!wanted.state && wanted.fields.empty() && wanted.counters.empty()) {
    arguments.Required("state");
  }
  return [=](Run& run) {
    const auto difference = [&] { return wanted.Difference(run.world().fabric()); };
    return AwaitCondition(
        run, window, text, [&] { return difference().empty(); }, difference);
  };
}

}  // namespace

std::vector<Verb> PortVerbs() {
  return {{"device", Verb::Kind::kAction, ReadDevice},
          {"expect port", Verb::Kind::kWait, ReadExpectPort}};
}

}  // namespace weft::scenarios
