// Faults on MADs and data, and MADs of the scenario's own.
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

// "1%" or "0.25%".
uint32_t ReadChance(Arguments& arguments, const Argument& chance) {
  const std::string text = chance.Text();
  absl::string_view number = text;
  double percent = 0;
  if (!absl::ConsumeSuffix(&number, "%") || !absl::SimpleAtod(number, &percent) ||
      !(percent >= 0.0001 && percent <= 100)) {
    arguments.Fail(absl::StrCat("chance= takes 0.0001% to 100%, not '", Printable(text), "'"));
    return fabric::Fault::kCertain;
  }
  return static_cast<uint32_t>(std::lround(percent * (fabric::Fault::kCertain / 100.0)));
}

void ReadMadTarget(Arguments& arguments, fabric::Fault& fault) {
  const bool rewrites = fault.kind == fabric::Fault::Kind::kRewritten;
  const mad::MadType type = ReadMadType(arguments);
  if (rewrites) fault.rewrites = arguments.Fields(type, "set.");
  fault.match = ReadMatch(arguments, type);
  if (rewrites && fault.rewrites.empty()) arguments.Fail("'rewrite' needs set.FIELD=value");
}

void ReadDataTarget(Arguments& arguments, fabric::Fault::Target target, fabric::Fault& fault) {
  if (fault.refuses || fault.kind == fabric::Fault::Kind::kRewritten) {
    arguments.Fail("data and ACKs can only be dropped, delayed or duplicated");
  }
  fault.target = target;
  if (const Argument from = arguments.Option("from")) fault.match.from = from.Node();
  if (const Argument to = arguments.Option("to")) fault.match.to = to.Node();
}

template <fabric::Fault::Kind Kind, bool Refuses = false>
Step ReadFault(Arguments& arguments) {
  fabric::Fault fault{.kind = Kind, .refuses = Refuses};
  const Argument count = arguments.Option("count");
  fault.count =
      count.Is("all") ? std::nullopt : std::optional(count.NumberBetween(1, UINT64_MAX, 1));
  fault.skip = arguments.Option("skip").Number(64);
  if (const Argument chance = arguments.Option("chance")) {
    fault.chance_per_million = ReadChance(arguments, chance);
  }
  const bool optional = arguments.Option("optional").Flag();
  if (Kind == fabric::Fault::Kind::kDelayed) fault.delay = arguments.Required("by").Time();
  if (const Argument link = arguments.Option("link")) {
    if (Kind != fabric::Fault::Kind::kDropped || Refuses) {
      arguments.Fail("link= is only for 'drop'; the other faults act at the sender");
    }
    fault.link = link.CabledPort();
  }
  if (arguments.SkipWord("data")) {
    ReadDataTarget(arguments, fabric::Fault::Target::kData, fault);
  } else if (arguments.SkipWord("ack")) {
    ReadDataTarget(arguments, fabric::Fault::Target::kAck, fault);
  } else {
    ReadMadTarget(arguments, fault);
  }
  return [=, line = arguments.line()](Run& run) {
    run.AddFault(fault, line, optional);
    return absl::OkStatus();
  };
}

Step ReadHeal(Arguments& /*arguments*/) {
  return [](Run& run) {
    run.Heal();
    return absl::OkStatus();
  };
}

Step ReadSwap(Arguments& arguments) {
  return [tie = arguments.Required("tie").NumberBetween(1, UINT64_MAX, 1)](Run& run) {
    run.SwapTie(tie);
    return absl::OkStatus();
  };
}

Step ReadSend(Arguments& arguments) {
  const mad::MadType type = ReadMadType(arguments);
  const std::optional<mad::Mad> blank = type.Blank();
  if (!blank) arguments.Fail("'send' needs one type of MAD, with no '*'");
  const Place from = arguments.Required("from").EndPlace();
  const Place to = arguments.Required("to").EndPlace();
  const bool acknowledge = arguments.Option("acknowledge").Flag(true);
  const std::vector<mad::FieldValue> fields = arguments.Fields(type);
  return [=](Run& run) {
    const fabric::Fabric& fabric = run.world().fabric();
    Excuses& excuses = run.judge().excuses();
    excuses.set_forging(true);
    absl::Status status = run.impersonator().Send(
        {*blank, fields, PortOf(fabric, from), PortOf(fabric, to), acknowledge});
    excuses.set_forging(false);
    return status;
  };
}

}  // namespace

std::vector<Verb> FaultVerbs() {
  using Kind = fabric::Fault::Kind;
  constexpr Verb::Kind kAction = Verb::Kind::kAction;
  return {{"drop", kAction, ReadFault<Kind::kDropped>},
          {"duplicate", kAction, ReadFault<Kind::kDuplicated>},
          {"delay", kAction, ReadFault<Kind::kDelayed>},
          {"rewrite", kAction, ReadFault<Kind::kRewritten>},
          {"refuse", kAction, ReadFault<Kind::kDropped, true>},
          {"heal", kAction, ReadHeal},
          {"swap", kAction, ReadSwap},
          {"send", Verb::Kind::kCall, ReadSend}};
}

}  // namespace weft::scenarios
