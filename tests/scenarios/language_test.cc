#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "scenarios/language/syntax.h"
#include "sim/random.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

TEST(Syntax, ReadsQuotesCommentsAndEitherCase) {
  ASSERT_OK_AND_ASSIGN(const proto::Statement statement,
                       ParseStatement(R"(  link down "a #1 \"b\"":3 KEY="x=\x00y"  # why )"));
  EXPECT_EQ(statement.words(2).text(), R"(a #1 "b":3)");
  EXPECT_EQ(statement.options(0).key(), "key");
  EXPECT_EQ(statement.options(0).value().text(), std::string("x=\0y", 4));
  EXPECT_EQ(statement.comment(), "# why");
}

TEST(Syntax, WhatParsesIsPrintedSoThatItParsesTheSame) {
  const std::vector<std::string> pieces = {"drop",     " ",    " ",  " ",     "k=",       "=",
                                           "\"",       "\"",   "#",  "\\x1b", "\\",       "$a.b",
                                           "\xc3\xa9", "\xff", "\t", "0x51",  "\xc2\xa0", "q="};
  sim::Random random(1, "syntax");
  int parsed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string line;
    for (uint64_t left = random.Below(9); left > 0; --left)
      line += pieces[random.Below(pieces.size())];
    const absl::StatusOr<proto::Scenario> first =
        ParseScenario(*TextFile::FromMemory("f", "x " + line));
    if (!first.ok()) continue;
    ++parsed;
    ASSERT_OK_AND_ASSIGN(const proto::Scenario second,
                         ParseScenario(*TextFile::FromMemory("f", PrintScenario(*first))));
    ASSERT_EQ(second.SerializeAsString(), first->SerializeAsString()) << line;
  }
  EXPECT_GT(parsed, 5000);
}

TEST(Mistakes, AreRefusedWithTheirLineAndCause) {
  // Each follows kStarIsUp, and has its mistake on its last line.
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"conect c on=host1", "unknown statement 'conect'; did you mean 'connect'?"},
      {"expect no mda REQ for=1s", "unknown statement 'expect no mda'; did you mean 'mad'?"},
      {"link", "'link' needs one of down, up"},
      {"listen s on=hots1 service=1", "did you mean 'host1'?"},
      {"listen s on=host1 servce=1", "'listen' has no key 'servce'; did you mean 'service'?"},
      {"listen s on=host1", "'listen' needs service="},
      {"listen s service=1", "'listen' needs on="},
      {"listen s on=switch0 service=1", "only hosts run a CM"},
      {"listen s on=host1 service=1 accept=manaul", "did you mean 'manual'?"},
      {"listen s on=host1 service=1 service=2", "service= is given twice"},
      {"listen s on = host1", "no space before the '='"},
      {"listen s on=host1 service=1 fails=ALREADY_EXIST", "did you mean 'ALREADY_EXISTS'?"},
      {"script host1\nlisten s on=host1 service=1", "host1 is scripted"},
      {"connect c on=host1 to=host2 service=1 qpn=0x1000000",
       "too wide for qpn=, which has 24 bits"},
      {"connect c on=host1 to=host2 service=1 private=abc", "is not bytes"},
      {"create client on=host1\ndestroy clinet", "unknown ID 'clinet'; did you mean 'client'?"},
      {"create c on=host1\ncreate c on=host2", "has named an ID since line 4"},
      {"create c on=host1\nconnect c on=host2 to=host0 service=1", "cannot move to another node"},
      {"create c on=host1\ndestroy c\ndisconnect c", "'c' is gone since line 5"},
      {"create c on=host1\nreboot host1\nlisten c service=1", "'c' is gone since line 5"},
      {"create c on=host1\nexpect state c IDEL", "did you mean 'IDLE'?"},
      {"create c on=host1\nexpect event c ESTABLISHD", "did you mean 'ESTABLISHED'?"},
      {"connect c on=host1 to=host2 service=1\nexpect event c REJECTED as=d",
       "as= names a MAD, or the new ID"},
      {"connect c on=host1 to=host2 service=1 count=2\ndestroy c", "write c.* for all of it"},
      {"sleep 5", "'5' is not a duration"},
      {"sleep 5s 6s", "a word too many: '6s'"},
      {"drop RUT", "did you mean 'RTU'?"},
      {"drop REJ resaon=8", "REJ has no field 'resaon'; did you mean 'reason'?"},
      {"drop REJ reason=0x10000", "which has 16 bits"},
      {"drop REJ count=0", "count= takes 1 to"},
      {"drop REJ chance=1", "chance= takes"},
      {"delay REJ", "'delay' needs by="},
      {"rewrite REJ reason=1", "'rewrite' needs set.FIELD=value"},
      {"expect mad REQ withn=1s", "did you mean 'within'?"},
      {"expect mad REQ after=2s within=1s", "within= ends before after= begins"},
      {"expect no mad REQ", "needs for="},
      {"expect mad REQ as=req\nexpect mad REP local_qpn=$rq.local_qpn", "did you mean 'req'?"},
      {"expect mad REQ as=r\nexpect mad REP local_qpn=$r.locl_qpn", "did you mean 'local_qpn'?"},
      {"expect mad REQ as=r\nexpect mad REJ reason=$r.service_id", "too wide for reason"},
      {"send SubnGet.* from=host1 to=host2", "with no '*'"},
      {"link down switch0:9", "switch0 has no port '9'"},
      {"link down switch0", "write NODE:PORT"},
      {"sm start on=host1 routing=minhpo", "did you mean 'minhop'?"},
      {"fabric pair", "a scenario has one fabric"},
      {"title \"open", "a quotation mark is not closed"},
  };
  for (const auto& [text, cause] : cases) {
    const auto line = 4 + std::count(text.begin(), text.end(), '\n');
    EXPECT_THAT(
        FailureOfText(kStarIsUp + text),
        testing::AllOf(testing::StartsWith("refused: t.weft:" + std::to_string(line) + ": "),
                       testing::HasSubstr(cause)))
        << text;
  }
}

TEST(Mistakes, AFabricComesFirst) {
  EXPECT_EQ(FailureOfText("# nothing"), "refused: t.weft:1: the scenario has no 'fabric' line");
  EXPECT_THAT(FailureOfText("\nsleep 1s"), testing::HasSubstr("t.weft:2: this needs a fabric"));
  EXPECT_THAT(FailureOfText("fabirc pair"), testing::HasSubstr("did you mean 'fabric'?"));
}

TEST(Plan, FindsAFabricFileBesideTheScenarioAndNamesItsNodes) {
  const test::TempDir dir;
  dir.Write("a/lab.net", "Hca 1 \"rack 1\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"rack 1\"[1]\n");
  ASSERT_OK_AND_ASSIGN(const Plan plan, Plan::Load(dir.Write("a/s.weft", R"(fabric file path=lab.net
sm start on="rack 1"
expect subnet up
link down "rack 1":1
connect c on=b to="rack 1" service=1 fails=UNAVAILABLE)")));
  EXPECT_EQ(Replay(plan).failure, "");

  dir.Write("a/lab.net", "Hca 1 \"a\"\n[1] \"c\"[1]\n");
  EXPECT_THAT(Plan::Load(dir.Path("a/s.weft")),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "lab.net:2: "));
}

}  // namespace
}  // namespace weft::scenarios
