#include "fabric/topology/file_forms.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::fabric {
namespace {

struct FileForm {
  const char* sign;
  DumpKind kind;
  const char* name;
};

// The first whose sign a file holds is its form.
constexpr auto kFileForms = std::to_array<FileForm>({
    {"START_NODES", DumpKind::kOther, "ibdiagnet's .db_csv"},
    {"PhysSta", DumpKind::kOther, "ibdiagnet's .net_dump"},
    {"dump_ar: Switch", DumpKind::kOther, "ibdiagnet's dump of adaptive routing"},
    {"link_down_counter=", DumpKind::kOther, "ibdiagnet's .pm, a list of counters"},
    {"-I- Discovering", DumpKind::kOther, "ibdiagnet's log"},
    {"Unicast lids", DumpKind::kUnicastTables, "a dump of forwarding tables"},
    {"dump_ucast_routes", DumpKind::kUnicastTables, "a dump of forwarding tables"},
    {"Multicast mlids", DumpKind::kMulticastTables, "a dump of multicast tables"},
    {"Out Port(s)", DumpKind::kMulticastTables, "a dump of multicast tables"},
    {" \"S-", DumpKind::kFabric, "a fabric, as ibnetdiscover prints it"},
    {" \"H-", DumpKind::kFabric, "a fabric, as ibnetdiscover prints it"},
    {"\nHca ", DumpKind::kFabric, "a fabric, in a net file of ibsim"},
    {" SystemGUID:", DumpKind::kFabric, "a fabric, in a .lst file"},
    {")==>", DumpKind::kFabric, "a fabric, as iblinkinfo prints it"},
    {"' - '", DumpKind::kFabric, "a fabric, as `ibnetdiscover -p` prints it"},
    {" devid 0x", DumpKind::kOther, "a list of nodes, as `ibnetdiscover -l` prints it"},
    {"Switch: guid 0x", DumpKind::kOther, "OpenSM's matrix of hops"},
    {"] 0x03 -> OpenSM", DumpKind::kOther, "OpenSM's log"},
    {"] 0x02 -> ", DumpKind::kOther, "OpenSM's log"},
    {"] 0x01 -> ", DumpKind::kOther, "OpenSM's log"},
    {"Record dump:", DumpKind::kOther, "the output of saquery"},
    {"Physical state:", DumpKind::kOther, "the output of ibstat, which shows no cables"},
    {"phys state:", DumpKind::kOther, "the output of ibstatus, which shows no cables"},
    {"hca_id:", DumpKind::kOther, "the output of ibv_devinfo, which shows no cables"},
    {"Ca\t: 0x", DumpKind::kOther, "a list of nodes, as ibhosts and ibnodes print it"},
    {"Switch\t: 0x", DumpKind::kOther, "a list of nodes, as ibswitches prints it"},
    {" portnum ", DumpKind::kOther, "the output of ibtracert, which shows one route"},
    {"ports have errors", DumpKind::kOther, "the output of ibqueryerrors"},
    {"SwitchName=", DumpKind::kOther, "Slurm's topology.conf, which names no ports"},
});

const char* HowToGet(DumpKind kind) {
  if (kind == DumpKind::kFabric) {
    return "a fabric comes from `ibnetdiscover`, or from a .lst file of OpenSM or ibdiagnet";
  }
  return kind == DumpKind::kUnicastTables
             ? "unicast tables come from `dump_fts`, or from a .fdbs file of OpenSM or ibdiagnet"
             : "multicast tables come from `dump_fts -M`, or from a .mcfdbs file of OpenSM or "
               "ibdiagnet";
}

}  // namespace

absl::Status NameOtherForm(const TextFile& file, DumpKind wanted, absl::Status error) {
  const char* name = nullptr;
  for (const FileForm& form : kFileForms) {
    if (!absl::StrContains(file.text(), form.sign)) continue;
    // The error is then about a mistake in the right kind of file.
    if (form.kind == wanted) return error;
    if (name == nullptr) name = form.name;
  }
  if (name == nullptr) return error;
  return file.Error(1, absl::StrCat("this is ", name, "; ", HowToGet(wanted)));
}

}  // namespace weft::fabric
