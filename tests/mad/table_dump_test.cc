#include "mad/dumps/table_dump.h"

#include "absl/strings/str_cat.h"
#include "mad/dumps/multicast_dump.h"
#include "tests/support/status.h"

namespace weft::mad {
namespace {

absl::StatusOr<TableDump> DumpOf(const std::string& text) {
  return ReadTableDump(*TextFile::FromMemory("lfts", text));
}

TEST(TableDumpTest, ReadsTheFormsOfAllTools) {
  for (const char* text : {
           "$ dump_fts\nUnicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 guid 0x0a (a "
           "guid 7):\n"
           "  Lid  Out   Destination\n       Port     Info \n"
           "0x0001 000 : (Switch portguid 0x000000000000000a: 'a')\nibwarn: [7] mad_rpc: failed\n"
           "0x0003 010 : (Channel Adapter portguid 0x000000000000000B: 'b')\n2 valid lids dumped \n"
           "Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0x0a (a):\n0xc000  x x\n",
           "Unicast\u00a0lids [0-3] of switch Lid 1 guid 0x000000000000000a ('a'):\r\n"
           "0x0001 000 # Switch portguid 0x000000000000000a: 'a'\r\n"
           "0x0003 010 # Channel Adapter portguid 0x000000000000000b: 'b'\r\n3 lids dumped",
           "Unicast lids [0x0-0x3] of switch Lid 1 guid 0x0a (a):\n0x0001 000 \n"
           "0x0002 255 : (path #0 - illegal port)\n0x0003 010 : (path #1 out of 2: portguid "
           "0x0b)\n",
       }) {
    ASSERT_OK_AND_ASSIGN(const TableDump dump, DumpOf(text));
    ASSERT_EQ(dump.tables.size(), 1U);
    EXPECT_THAT(dump.tables.at(Guid(10)).ports, testing::ElementsAre(255, 0, 255, 10)) << text;
    EXPECT_EQ(dump.lids.at(Guid(11)), Lid(3)) << text;
  }
}

TEST(TableDumpTest, ReadsOpenSmsFdbsFile) {
  ASSERT_OK_AND_ASSIGN(
      const TableDump dump,
      DumpOf("dump_ucast_routes: Switch 0x000000000000000a\nLID    : Port : Hops : Optimal\n"
             "0x0001 : 000  : 00   : yes\n0x0002 : UNREACHABLE\n0x0003 : 010  : 01   : yes\n"));
  EXPECT_THAT(dump.tables.at(Guid(10)).ports, testing::ElementsAre(255, 0, 255, 10));
}

constexpr char kMulticastHeading[] =
    "Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0x0a (a):\n";

absl::StatusOr<MulticastDump> MulticastDumpOf(const std::string& text) {
  return ReadMulticastDump(*TextFile::FromMemory("mfts", text));
}

TEST(TableDumpTest, ReadsMulticastTablesInTheFormsOfAllTools) {
  const std::string columns = absl::StrCat(
      kMulticastHeading,
      "            0                   1\n     Ports: 0 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7\n MLid\n",
      "0xc001      x     x                           x\n1 valid mlids dumped\n");
  for (const std::string& text : std::vector<std::string>{
           columns,
           "Unicast lids [0x0-0x1] of switch Lid 1 guid 0x0a (a):\n0x0001 000\n1 valid lids "
           "dumped\n" +
               columns,
           absl::StrCat(
               kMulticastHeading,
               " MLid       Port Mask\n0xc000      00000000\n0xc001      00090002\n2 mlids dumped"),
           "\nSwitch 0x000000000000000a\nLID    : Out Port(s)\n0xC001 : 0x000  0x003  0x011 \n"}) {
    ASSERT_OK_AND_ASSIGN(const MulticastDump dump, MulticastDumpOf(text));
    EXPECT_THAT(dump.tables.at(Guid(10)).ports,
                testing::ElementsAre(testing::Pair(Lid(0xc001), testing::ElementsAre(0, 3, 17))))
        << text;
  }
}

TEST(TableDumpTest, RefusesMulticastTablesThatItWouldMisread) {
  const std::string heading = kMulticastHeading;
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"Unicast lids [0x0-0x1] of switch Lid 1 guid 0x0a (a):\n0x0001 000",
            "no multicast table"},
           {"0xc000      x", "mfts:1: an entry with no"},
           {heading + "0xc000 x x\n1 valid mlids dumped", "mfts:2: expected an MLID and its ports"},
           {heading + "0x0001      x\n1 valid mlids dumped",
            "mfts:2: expected an MLID and its ports"},
           {heading + "0xc000      x", "cut short"},
           {heading + heading + "0 valid mlids dumped", "cut short"},
           {heading + "0xc000      x\n2 valid mlids dumped", "should have 2 entries, but has 1"},
           {heading + "0xc000      x\n0xc000        x", "already has other ports"},
           {heading + "SubnGet(MFT) failed on switch 'a'", "could not read a block"}}) {
    EXPECT_THAT(MulticastDumpOf(text), test::FailsWith(absl::StatusCode::kInvalidArgument, cause))
        << text;
  }
}

TEST(TableDumpTest, NamesTheLineThatIsWrong) {
  const std::string heading = "Unicast lids [0x0-0x3] of switch Lid 1 guid 0x0a (a):\n";
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"Switch 8 \"S-0a\"", "lfts:1: no forwarding table"},
           {"0x0001 001", "lfts:1: an entry with no"},
           {"Unicast lids [0x0-0x3] of switch Lid 1", "lfts:1: the table's heading has no"},
           {heading + "0x0001", "lfts:2: expected a unicast LID and a port"},
           {heading + "0xc000 001", "lfts:2: expected a unicast LID and a port"},
           {heading + "0x0001 256", "lfts:2: expected a unicast LID and a port"},
           {heading + "0x0001 001\n2 valid lids dumped", "lfts:3: the table should have 2"},
           {absl::StrCat(heading, "0 lids dumped\n", heading, "0x0001 001"),
            "lfts:4: the last table"},
           {absl::StrCat(heading, "0x0001 001\n", heading, "0x0001 002"),
            "lfts:4: this switch already"}}) {
    EXPECT_THAT(DumpOf(text), test::FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
}

}  // namespace
}  // namespace weft::mad
