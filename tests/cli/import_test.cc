// `weft import`, on recordings of Linux, of real adapters and of OpenSM.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ImportCommand : public testing::Test {
 protected:
  Finished Replay(const std::string& scenario) const {
    return Weft({"run", "-q", dir_.Write("imported.weft", scenario)});
  }

  TempDir dir_;
};

TEST_F(ImportCommand, OurAnswersAreTheKernelsInEachOfItsCaptures) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  int captures = 0;
  for (const auto& file : std::filesystem::directory_iterator(SharedPath("captures/linux"))) {
    const Finished import = Weft({"import", file.path()});
    EXPECT_THAT(import.out, HasSubstr("\nexpect mad ")) << file.path();
    EXPECT_THAT(import.err, testing::Not(HasSubstr("began before"))) << file.path();
    const Finished run = Replay(import.out);
    EXPECT_EQ(run.status, 0) << file.path() << run.err;
    ++captures;
  }
  EXPECT_GE(captures, 11);
}

TEST_F(ImportCommand, PlaysEachSideOfANativeCaptureAndCountsWhatItLeftOut) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  for (const char* side : {"active", "passive", "2"}) {
    const Finished import =
        Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--side", side});
    EXPECT_THAT(import.err, HasSubstr("not used: 26 frame(s) without a whole MAD"));
    EXPECT_EQ(Replay(import.out).status, 0) << side;
  }
  const Finished unknown = Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--side", "9"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("LID 4, LID 1, LID 2"));
}

TEST_F(ImportCommand, PutsThePartiesOnARealFabric) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const Finished import = Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--fabric",
                                SharedPath("topologies/real/loginoff.topo")});
  EXPECT_THAT(import.out, HasSubstr("fabric file path="));
  const Finished run = Replay(import.out);
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST_F(ImportCommand, ReadsPcapng) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string original = SharedPath("captures/linux/dup-req.pcap");
  const std::string converted = dir_.Path("dup-req.pcap");
  ASSERT_EQ(RunProgram({"tshark", "-r", original, "-F", "pcapng", "-w", converted}).status, 0);
  EXPECT_EQ(Weft({"import", converted}).out, Weft({"import", original}).out);
}

TEST_F(ImportCommand, ARunStopsAtTheFrameWhereOurStackDiffers) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string scenario =
      Weft({"import", SharedPath("captures/linux/timewait-same-id.pcap")}).out;
  const Finished run = Replay(absl::StrReplaceAll(
      scenario, {{"expect subnet up\n", "expect subnet up\ncm on=* timewait_keys=keep\n"}}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("stale connection: the REQ brings back comm ID 0x140"));
}

TEST_F(ImportCommand, OurOwnCapturesOfEveryKindOfMessageReplay) {
  const std::string scenario = dir_.Write("all.weft", R"(fabric pair
sm start on=host1
expect subnet up
listen server on=host1 service=1 accept=manual apr=manual
connect client on=host0 to=host1 service=1
sidr asker on=host0 to=host1 service=1
sleep 1s
mra server.0 timeout=22
accept server.1
sleep 1s
accept server.0
sleep 1s
lap client to=host1
sleep 1s
apr server.0
join host0 mgid=ff12::1
connect other on=host0 to=host1 service=1
sleep 1s
accept server.2
sleep 1s
disconnect client
sleep 1s
disconnect other
disconnect server.2
sleep 1s)");
  ASSERT_EQ(Weft({"run", scenario, "--pcap", dir_.Path("all.pcap")}).status, 0);
  for (const char* side : {"active", "passive"}) {
    const Finished import = Weft({"import", dir_.Path("all.pcap"), "--side", side});
    for (const char* type : {" MRA ", " SIDR_REP ", " LAP ", " APR ", " DREP "})
      EXPECT_THAT(import.out, HasSubstr(type));
    const Finished run = Replay(import.out);
    EXPECT_EQ(run.status, 0) << import.out << run.err;
  }
}

TEST_F(ImportCommand, TheLogOf2005GivesItsUnansweredQueriesAlsoFromAMail) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string log = SharedPath("captures/openib2005.osmlog");
  const Finished import = Weft({"import", log});
  EXPECT_THAT(import.err, HasSubstr("none of the 12 SubnAdmGetTable.MCMemberRecord was answered"));
  EXPECT_THAT(import.out,
              testing::ContainsRegex("id=0x976571200000007 within=50ms\nsleep 1s\nsend "
                                     "SubnAdmGetTable.MCMemberRecord [^\n]*id=0x976571200000008"));
  EXPECT_EQ(
      Replay(import.out + "expect count mad SubnAdmGetTableResp.MCMemberRecord mad.status=0 is=12")
          .status,
      0);

  const std::string mail = "> > " + absl::StrReplaceAll(ReadFile(log), {{"\n", "\r\n> > "}});
  EXPECT_EQ(Weft({"import", dir_.Write("openib2005.osmlog", mail)}).out, import.out);
}

// What OpenSM writes of one SA MAD, without the lines that an import does not need.
std::string MadDump(absl::string_view time, int method, int attribute, int tid, int status,
                    int components) {
  return absl::StrFormat(
      "Jul 04 08:00:%s [1] 0x20 -> SA MAD "
      "dump:\n\tmgmt_class....0x3\n\tmethod....%#x\n\tstatus....%#x\n"
      "\ttrans_id....%#x\n\tattr_id....%#x\n\tcomp_mask....%#x\n\n",
      time, method, status, tid, attribute, components);
}

TEST_F(ImportCommand, TakesEachRequestsRecordFromItsDump) {
  const std::string log = absl::StrCat(
      MadDump("01 000100", 0x2, 0x38, 7, 0, 0x10083), MadDump("01 000110", 0x1, 0x35, 8, 0, 0x200c),
      "Jul 04 08:00:01 000120 [2] 0x08 -> MCMember Record "
      "dump:\n\tMGID....ff12:401b:ffff::ffff:ffff\n"
      "\tPortGid....fe80::11\n\tpkey....0xFFFF\n\tScopeState....0x1\n\tNovelty....0x5\n",
      "Jul 04 08:00:01 000125 [2] 0x04 -> validate_port_caps: Port's RATE 2 is less than 3\n",
      "Jul 04 08:00:01 000130 [3] 0x08 -> PathRecord dump:\n\tdgid....0xfe80000000000000 : "
      "0x0000000000000011\n"
      "\tsgid....fe80::22\n\tpkey....0xFFFF\n\tresv2....0x000000000000\n",
      MadDump("01 000200", 0x81, 0x38, 7, 0x200, 0x10083),
      MadDump("01 000210", 0x81, 0x35, 8, 0, 0x200c));
  const Finished import = Weft({"import", dir_.Write("osm.log", log)});
  EXPECT_THAT(import.out,
              ContainsRegex("MCMemberRecord from=host1 [^\n]*mgid=ff12:401b:ffff::ffff:ffff "
                            "port_gid=\\$host1.gid p_key=0xffff join_state=1"));
  EXPECT_THAT(import.out,
              ContainsRegex(
                  "PathRecord from=host2 [^\n]*dgid=\\$host1.gid sgid=\\$host2.gid p_key=0xffff"));
  EXPECT_THAT(import.err, HasSubstr("not kept: a record dump's Novelty (line 1)"));
  EXPECT_EQ(Replay(import.out).status, 0) << import.out;
  // The join is refused for the log's reason, and no other.
  EXPECT_EQ(Replay(absl::StrReplaceAll(import.out, {{" rate=1xSDR", ""}})).status, 1);
}

TEST_F(ImportCommand, AnOrdinaryLogGivesItsTrapsTimeoutsRefusalsAndChangesOfMaster) {
  const Finished import = Weft({"import", dir_.Write("osm.log", R"(
Jul 04 08:00:00 000001 [1] 0x80 -> Entering MASTER state
Jul 04 08:00:05 000001 [1] 0x01 -> sm_mad_ctrl_send_err_cb: ERR 3113: MAD completed in error (IB_TIMEOUT): SubnGet(NodeInfo), attr_mod 0x0, TID 0x11
Jul 04 08:00:15 000001 [1] 0x01 -> sm_mad_ctrl_send_err_cb: ERR 3113: MAD completed in error (IB_TIMEOUT): SubnGet(SMInfo), attr_mod 0x0, TID 0x12
Jul 04 08:00:20 000001 [2] 0x01 -> log_trap_info: Received Generic Notice type:1 num:131 (Flow Control Update watchdog timer expired) Producer:2 (Switch) from LID:7 Port 2 TID:0x0000000000000033
Jul 04 08:00:25 000001 [3] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B11: Port 0x0000000000000044 (db1) failed to join non-existing multicast group with MGID ff12:401b:ffff::5, insufficient components specified for implicit create (comp_mask 0x10083)
Jul 04 08:00:26 000001 [3] 0x01 -> osm_pr_rcv_process: ERR 1F16: something else
Jul 04 08:00:30 000001 [1] 0x80 -> Entering STANDBY state
Jul 04 08:01:30 000001 [1] 0x80 -> Entering MASTER state
)")});
  for (const char* line :
       {"drop SubnGet.NodeInfo from=host0", "drop SubnGet.SMInfo from=host0",
        "send SubnTrap.Notice from=switch0", "trap_number=131", "mgid=ff12:401b:ffff::5",
        "mad.status=0x600", "state=STANDBY within", "state=MASTER within"}) {
    EXPECT_THAT(import.out, HasSubstr(line));
  }
  EXPECT_THAT(import.err, HasSubstr("not used: 1 line(s) with ERR 1F16"));
  const Finished run = Replay(import.out);
  EXPECT_EQ(run.status, 0) << import.out << run.err;
}

TEST_F(ImportCommand, AnOldLogGivesAnMgidAsTwoNumbers) {
  const Finished import = Weft({"import", dir_.Write("osm.log", R"(
Jul 04 08:00:25 000001 [3] 0x01 -> __osm_mcmr_rcv_join_mgrp: ERR 1B11: method = SubnAdmSet, scope_state = 0x1, component mask = 0x0000000000010083, expected comp mask = 0x00000000000130c7, MGID: 0xff12601bffff0000 : 0x0000000000000016 from port 0x0000000000000044 (db1)
)")});
  EXPECT_THAT(import.out, HasSubstr("mgid=ff12:601b:ffff::16 "));
  EXPECT_EQ(Replay(import.out).status, 0) << import.out;
}

TEST_F(ImportCommand, ABroadcastGroupThatTheLoggedSmLacksIsLeftOut) {
  const Finished import = Weft({"import", dir_.Write("osm.log", R"(
Jul 04 08:00:25 000001 [3] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B11: Port 0x0000000000000044 (db1) failed to join non-existing multicast group with MGID ff12:401b:ffff::ffff:ffff, insufficient components specified for implicit create (comp_mask 0x10083)
)")});
  EXPECT_THAT(import.out, HasSubstr("mad.status=0x600"));
  EXPECT_THAT(import.err, HasSubstr("inferred: the SM has no IPoIB broadcast group"));
  EXPECT_EQ(Replay(import.out).status, 0) << import.out;
}

TEST_F(ImportCommand, AJoinThatDoesNotFitItsGroupIsRefusedAgain) {
  const Finished import = Weft({"import", dir_.Write("osm.log", R"(
Jul 04 08:00:25 000001 [3] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B12: validate_more_comp_fields, validate_port_caps, or JoinState = 0 failed for MGID: ff12:601b:ffff::2 port 0x0000000000000044 (db1), sending IB_SA_MAD_STATUS_REQ_INVALID
Jul 04 08:00:26 000001 [3] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B12: validate_more_comp_fields, validate_port_caps, or JoinState = 0 failed from port 0x0000000000000045 (db2), sending IB_SA_MAD_STATUS_REQ_INVALID
)")});
  for (const char* text :
       {"mgid=ff12:601b:ffff::2", "mgid=ff12:401b:ffff::ffff:ffff", "status=0x200"}) {
    EXPECT_THAT(import.out, HasSubstr(text));
  }
  EXPECT_THAT(import.err, HasSubstr("inferred: a join that does not fit its group"));
  EXPECT_EQ(Replay(import.out).status, 0) << import.out;
}

TEST_F(ImportCommand, ALogGivesTheSameWhenPastedWrappedGreppedOrFromSyslog) {
  const auto import = [&](const std::string& before, const std::string& later, const char* space) {
    const std::string trap = absl::StrCat(" Received Generic Notice type:1 num:128 Producer:2 from",
                                          space, "LID:7 TID:0x33\n");
    const std::string out =
        Weft({"import", dir_.Write("osm.log", before + trap + later + trap)}).out;
    return out.substr(0, out.rfind("send "));
  };
  const std::string early = "Jul 04 08:00:20 000000 [2] 0x01 ->";
  const std::string late = "Jul 04 08:00:27 500000 [2] 0x01 ->";
  const std::string clean = import(early, late, " ");
  EXPECT_THAT(clean, HasSubstr("sleep 7.5s"));
  EXPECT_EQ(import(early, late, "\u00a0"), clean);
  EXPECT_EQ(import(early, late, "\n"), clean);
  EXPECT_EQ(import("osm.log:" + early, "osm.log:" + late, " "), clean);
  EXPECT_EQ(import("2024-07-04T08:00:20+02:00 db1 OpenSM[7]:",
                   "2024-07-04T08:00:27.5+02:00 db1 OpenSM[7]:", " "),
            clean);
}

TEST_F(ImportCommand, TracepointsGiveBothSidesOfTheirConnections) {
  const Finished import = Weft({"import", dir_.Write("cm.txt", R"(# tracer: nop
 app-7 [001] ..... 50.000000: icm_send_req: local_id=11 remote_id=0 state=IDLE lap_state=LAP_UNINIT
 app-7 [001] ..... 50.002000: icm_send_rtu: local_id=11 remote_id=91 state=REP_RCVD lap_state=LAP_UNINIT
 app-7 [001] ..... 51.000000: icm_send_req: local_id=12 remote_id=0 state=IDLE lap_state=LAP_UNINIT
 app-7 [001] ..... 52.000000: icm_send_rep: local_id=13 remote_id=93 state=REQ_RCVD lap_state=LAP_UNINIT
 app-7 [001] ..... 53.000000: icm_send_rej: local_id=14 remote_id=94 state=REQ_RCVD reason=REJ_CONSUMER_DEFINED
 app-7 [001] ..... 70.000000: icm_send_rej: local_id=12 remote_id=0 state=REQ_SENT reason=REJ_TIMEOUT
 app-7 [001] ..... 71.000000: icm_send_dreq: local_id=11 remote_id=91 state=ESTABLISHED lap_state=LAP_UNINIT
 app-7 [001] ..... 72.000000: icm_send_drep: local_id=13 remote_id=93 state=DREQ_RCVD lap_state=LAP_UNINIT
 app-7 [001] ..... 73.000000: icm_qp_rts_err: local_id=13 remote_id=93 state=IDLE lap_state=LAP_UNINIT
)")});
  EXPECT_THAT(
      import.out,
      ContainsRegex("connect client1 .*sleep 2ms\nsend REP .*confirm client1.*accept server3.0.*"
                    "reject server3.1 reason=28.*reject client2 reason=4.*disconnect "
                    "client1.*expect mad DREP.* is=8"));
  EXPECT_THAT(import.err, HasSubstr("not used: 1 icm_qp_rts_err tracepoint(s)"));
  const Finished run = Replay(import.out);
  EXPECT_EQ(run.status, 0) << import.out << run.err;
}

// A line of rdma_cm's for each "SECONDS NAME ID [DETAILS]", and ib_cm's lines as they are.
std::string KernelTrace(const std::vector<std::string>& points) {
  std::string text;
  for (const std::string& point : points) {
    std::vector<std::string> words = absl::StrSplit(point, absl::MaxSplits(' ', 3));
    words.resize(4);
    if (absl::StartsWith(words[1], "cm_")) {
      words[2] = absl::StrCat("cm.id=", words[2], " src=192.0.2.1:2049 dst=[fe80::2]:20049 tos=0");
    }
    absl::StrAppend(&text, "app-7 [001] ..... ", words[0], ": ", words[1], ": ", words[2], " ",
                    words[3], "\n");
  }
  return text;
}

TEST_F(ImportCommand, RdmaCmsTracepointsShowWhatArrived) {
  const std::string event = " cm_event_handler 0 ";
  const std::string req = "1.0 cm_req_handler 5 REQ_RECEIVED (1)";
  const std::string request = "1.0" + event + "CONNECT_REQUEST (4/0)";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"1.0 cm_send_req 0", "1.5" + event + "REJECTED (8/8)", "2.0 cm_id_destroy 0"},
       "connect client1 [^\n]*service=0x1064e51.*for=500ms\nsend REJ [^\n]*reason=8.* is=1"},
      {{"1.0 cm_send_req 0", "9.0" + event + "CONNECT_RESPONSE (5/0)", "9.5 cm_send_rtu 0",
        "20.0" + event + "DISCONNECTED (10/0)", "21.0 cm_disconnect 0"},
       "send REP .*confirm client1.*send DREQ .*expect mad DREP.* is=3"},
      {{"1.0 cm_send_req 0", "1.1 cm_send_rtu 0", "1.1" + event + "ESTABLISHED (9/0)",
        "2.0 cm_disconnect 0", "12.0" + event + "DISCONNECTED (10/0)"},
       "send REP .*confirm client1.*disconnect client1.*send DREP .* is=3"},
      {{"1.0 cm_send_req 0", "2.0 cm_id_destroy 0", "3.0 cm_send_req 0", "3.1 cm_send_rtu 0",
        "4.0 cm_id_destroy 0", "60.0 cm_send_req 0"},
       "reason=4.*confirm client2.*disconnect client2.*connect client3 .* is=6"},
      {{"1.0 cm_send_req 0", "70.0" + event + "UNREACHABLE (7/-110)", "71.0 cm_id_destroy 0",
        "80.0 cm_send_req 1"},
       "not kept: a message's timeout.* is=2"},
      {{req, request, "1.0 cm_event_handler 6 CONNECT_REQUEST (4/0)", "1.1 cm_send_rep 0",
        "11.0" + event + "ESTABLISHED (9/0)"},
       "service=0x1060801[^\n]*\nsend REQ [^\n]*\nexpect no[^\n]*\naccept server1.0.*send RTU .* "
       "is=1"},
      {{req, request, "1.1 cm_send_rep 0", "1.2" + event + "REJECTED (8/28)", "60.0 cm_send_req 1"},
       "accept server1.0.*send REJ [^\n]*reason=28.* is=2"},
      {{req, request, "5.0" + event + "REJECTED (8/4)", "6.0 cm_send_rep 0"},
       "send REJ [^\n]*reason=4.* is=0"},
      {{req, request, "1.1 cm_send_rej 0", "1.2 cm_req_handler 1 SIDR_REQ_RECEIVED (14)",
        "1.2" + event + "CONNECT_REQUEST (4/0)", "1.3 cm_id_destroy 0"},
       "reject server1.0 reason=28.* is=1"},
      // Both modules tell of the first connection, and only ib_cm of the second.
      {{"1.0 cm_send_req 0", "1.0 icm_send_req local_id=11 remote_id=0 state=IDLE",
        "1.1 cm_send_rtu 0", "1.1 icm_send_rtu local_id=11 remote_id=91 state=REP_RCVD",
        "2.0 icm_send_req local_id=12 remote_id=0 state=IDLE"},
       "confirm client1.*connect client2 .* is=3"}};
  for (const auto& [points, lines] : cases) {
    const std::string trace = KernelTrace(points);
    const Finished import = Weft({"import", dir_.Write("cm.txt", trace)});
    EXPECT_THAT(import.out, ContainsRegex(lines)) << trace << import.err;
    const std::string pasted = absl::StrReplaceAll(trace, {{" ", "\u00a0"}});
    EXPECT_EQ(Weft({"import", dir_.Write("cm.txt", pasted)}).out, import.out);
    const Finished run = Replay(import.out);
    EXPECT_EQ(run.status, 0) << import.out << run.err;
  }
}

TEST_F(ImportCommand, SaysWhyItCannotUseAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Dear all,\n", "no OpenSM log with MAD dumps"},
      {"SA MAD dump:\nmethod....0x12\n", "1 MAD dump(s) that are cut short"},
      {"SA MAD dump:\nmethod....0x123\n", "report:2: "}};
  for (const auto& [text, cause] : cases) {
    const Finished import = Weft({"import", dir_.Write("report", text)});
    EXPECT_EQ(import.status, 2);
    EXPECT_EQ(import.out, "");
    EXPECT_THAT(import.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weft::test
