// `weft trace`, and the chain of causes under a failure.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class TraceCommand : public testing::Test {
 protected:
  // After `client` on host1 has begun to connect to `server` on host2.
  Finished Record(const std::string& before, const std::string& after, const char* seed = "1") {
    const std::string text =
        "fabric star hosts=4\nsm start on=host0\nexpect subnet up\n"
        "listen server on=host2 service=1\n" +
        before + "\nconnect client on=host1 to=host2 service=1\n" + after;
    return Weft({"run", "-q", dir_.Write("s.weft", text), "--trace", trace_, "--seed", seed});
  }

  std::vector<std::string> Lines(const std::string& command, std::vector<std::string> words) const {
    words.insert(words.begin(), {"trace", command, trace_});
    const Finished weft = Weft(words);
    EXPECT_EQ(weft.status, 0) << weft.err;
    return absl::StrSplit(weft.out, '\n', absl::SkipEmpty());
  }

  TempDir dir_;
  const std::string trace_ = dir_.Path("s.trace");
};

TEST_F(TraceCommand, ShowsWhatEachFilterLetsPass) {
  // The other connection comes first, and is server.0.
  Record("drop RTU from=host1\nconnect other on=host3 to=host2 service=1", "sleep 10s");
  EXPECT_THAT(Lines("show", {"RTU", "from=host1"}),
              ElementsAre(HasSubstr("host1 > host2 RTU"), HasSubstr("is dropped"),
                          HasSubstr("host1 > host2 RTU")));
  EXPECT_THAT(Lines("show", {"--type", "REP", "--from", "1s", "--until", "5s"}),
              ElementsAre(HasSubstr("host2 > host1 REP")));
  EXPECT_THAT(Lines("show", {"--node", "host3", "--type", "event"}),
              ElementsAre(HasSubstr("other: event CONNECT_RESPONSE"),
                          HasSubstr("other: event ESTABLISHED")));
  EXPECT_THAT(
      Lines("show", {"--connection", "client"}),
      AllOf(Contains(HasSubstr("server.1: event ESTABLISHED")), Contains(HasSubstr("is dropped")),
            Contains(HasSubstr("QP 0x")), Each(Not(HasSubstr("host3")))));
  for (const auto& [flag, cause] :
       {std::pair("--node", "no node 'nobody'"),
        std::pair("--connection", "no connection 'nobody'"), std::pair("--type", "nobody")}) {
    const Finished weft = Weft({"trace", "show", trace_, flag, "nobody"});
    EXPECT_EQ(weft.status, 2);
    EXPECT_THAT(weft.err, HasSubstr(cause));
  }
}

TEST_F(TraceCommand, WhyLeadsFromATimeoutToTheAnswerThatWasDropped) {
  Record("drop REP count=all", "expect event client UNREACHABLE within=5min");
  const std::vector<std::string> chain = Lines("why", {"client", "UNREACHABLE"});
  EXPECT_THAT(
      chain,
      AllOf(Contains(HasSubstr("drop REP count=all")), Contains(HasSubstr("the REP is dropped")),
            Contains(HasSubstr("timer: retry  (16 times")), testing::SizeIs(testing::Lt(25))));
  EXPECT_THAT(chain.back(), HasSubstr("client: event UNREACHABLE"));
}

TEST_F(TraceCommand, WhyLeadsFromARetryErrorToTheTableWriteAndThePulledCable) {
  Record("",
         "sleep 1s\nlink down host2:1\npost client bytes=1 as=w\nexpect completion w "
         "status=RETRY_EXC_ERR within=1min");
  EXPECT_THAT(Lines("why", {"RETRY_EXC_ERR"}),
              AllOf(Contains(HasSubstr("link down host2:1")),
                    Contains(HasSubstr("SubnSet.LinearForwardingTable")),
                    Contains(HasSubstr("lost: no route"))));
}

TEST_F(TraceCommand, AFailedRunPrintsItsChainAndSoDoesItsTrace) {
  const Finished run = Record("drop REQ", "expect event client ESTABLISHED within=1s");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, testing::ContainsRegex("why:.*line 5 +drop REQ.*the REQ is dropped"));
  for (const std::string& line : Lines("why", {})) EXPECT_THAT(run.err, HasSubstr(line));
}

TEST_F(TraceCommand, DiffGivesTheFirstDifferenceWithItsFields) {
  Record("", "sleep 1s");
  const std::string first = dir_.Write("first.trace", ReadFile(trace_));
  EXPECT_EQ(Weft({"trace", "diff", first, trace_}).status, 0);
  Record("", "sleep 1s", "2");
  const Finished weft = Weft({"trace", "diff", first, trace_});
  EXPECT_EQ(weft.status, 1);
  EXPECT_THAT(weft.out,
              testing::ContainsRegex("differs\nboth: .*first: .*second: .*mad.transaction_id: "));
}

TEST_F(TraceCommand, PcapIsTheOneThatTheRunWrites) {
  Weft({"run", "-q", "lost-rtu", "--trace", trace_, "--pcap", dir_.Path("live.pcap")});
  Lines("pcap", {});
  EXPECT_EQ(ReadFile(dir_.Path("s.pcap")), ReadFile(dir_.Path("live.pcap")));
  EXPECT_EQ(Weft({"trace", "pcap", trace_, trace_}).status, 2);
}

TEST_F(TraceCommand, ATraceRepeatsItsRunWithoutTheFilesThatItNamed) {
  dir_.Write("lab/two.net", "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n");
  dir_.Write("lab/opensm.conf", "partition_config_file p.conf\n");
  dir_.Write("lab/p.conf", "Default=0x7fff: ALL=full;\nx=0x10: ALL=full;\n");
  const std::string scenario =
      dir_.Write("lab/s.weft",
                 "fabric file path=two.net\nsm start on=a config=opensm.conf\nsleep 1s\nexpect "
                 "p_keys b is=0xffff,0x8010");
  const Finished first = Weft({"run", scenario, "--seed", "7", "--trace", trace_});
  ASSERT_EQ(first.status, 0) << first.err;
  std::filesystem::remove_all(dir_.Path("lab"));
  EXPECT_EQ(Weft({"run", trace_}).out, first.out);
}

TEST_F(TraceCommand, ReadsUpToACutAndSaysSo) {
  Record("", "sleep 1s");
  const std::string whole = ReadFile(trace_);
  const std::string cut = dir_.Write("cut.trace", whole.substr(0, whole.size() / 2));
  const Finished weft = Weft({"trace", "show", cut});
  EXPECT_EQ(weft.status, 0);
  EXPECT_THAT(weft.err, HasSubstr("cut short"));
  EXPECT_THAT(weft.out, HasSubstr("sm start"));
  EXPECT_THAT(Weft({"trace", "show", trace_}).out, testing::StartsWith(weft.out));
}

}  // namespace
}  // namespace weft::test
