#include "mad/match.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "mad/describe.h"
#include "mad/match_form.h"
#include "mad/support/text.h"
#include "mad/support/time.h"
#include "mad/wire/attribute_list.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "sim/random.h"
#include "tests/support/status.h"

namespace weft::mad {
namespace {

auto IsRefused(const char* text) {
  return test::FailsWith(absl::StatusCode::kInvalidArgument, text);
}

bool MatchesText(absl::string_view type, absl::string_view field, absl::string_view value,
                 const Mad& mad) {
  Match match{.type = MadType::Parse(type).value()};
  match.fields.push_back(FieldValue::Parse(match.type.FindField(field).value(), value).value());
  return match.Matches(NodeId(0), {.mad = mad});
}

TEST(MadType, NamesComeBackFromParsing) {
  for (const char* name : {"REQ", "SIDR_REP", "SubnSet.PortInfo", "SubnTrap.Notice", "*.*",
                           "SubnAdmGetTable.MCMemberRecord", "*.Notice", "SubnGet.*",
                           "SubnGet.0xff90", "Class0x0a_0x01.0x0050"}) {
    ASSERT_OK_AND_ASSIGN(const MadType type, MadType::Parse(name));
    EXPECT_EQ(type.name(), name);
  }
}

TEST(MadType, SuggestsTheNearestName) {
  EXPECT_THAT(MadType::Parse("DRQE"), IsRefused("did you mean 'DREQ'?"));
  EXPECT_THAT(MadType::Parse("SubnSte.PortInfo"), IsRefused("did you mean 'SubnSet'?"));
  EXPECT_THAT(MadType::Parse("SubnSet.PortInf"), IsRefused("did you mean 'PortInfo'?"));
  EXPECT_THAT(MadType::Parse("SubnSet.PathRecord"), IsRefused("for this method"));
  EXPECT_THAT(MadType::Parse("REJ")->FindField("reasn"), IsRefused("did you mean 'reason'?"));
  EXPECT_THAT(MadType().FindField("byte.256"), IsRefused("bytes 0 to 255"));
}

TEST(Match, AnAttributeOfSeveralClassesIsFoundInEach) {
  const Notice notice = Notice().Set(kNotice.trap_number, 128);
  for (const MgmtClass mgmt_class : {MgmtClass::kSubnLidRouted, MgmtClass::kSubnAdm}) {
    const Mad mad = MakeMad(mgmt_class, Method::kTrap, Notice::kId).set_payload(notice);
    EXPECT_TRUE(MatchesText("*.Notice", "trap_number", "128", mad));
    EXPECT_FALSE(MatchesText("*.Notice", "trap_number", "144", mad));
  }
}

TEST(Match, AnAttributeNumberMeansNothingOutsideItsClass) {
  const Mad req = MakeMad(MgmtClass::kCm, Method::kSend, UMAD_CM_ATTR_REQ);
  EXPECT_FALSE(MadType::Parse("*.NodeDescription")->Includes(req));
}

TEST(Match, TheDirectionBitIsNotPartOfTheStatus) {
  Mad response = MakeResponse(MakeDirectedSmp(Method::kGet, UMAD_SM_ATTR_NODE_INFO, 0, {1}));
  EXPECT_TRUE(MatchesText("SubnGetResp.NodeInfo", "mad.status", "0", response));
  FieldValue::Parse(kHeader.status, "0x1c")->WriteTo(response);
  EXPECT_EQ(response.Get(kHeader.status), 0x801c);
}

TEST(Match, AnRmppAckIsNotAQuery) {
  Mad ack = MakeMad(MgmtClass::kSubnAdm, Method::kGetTable, PathRecord::kId);
  ack.Set(kRmpp.active, true).Set(kRmpp.type, RmppType::kAck);
  EXPECT_FALSE(MatchesText("SubnAdmGetTable.PathRecord", "mad.status", "0", ack));
  EXPECT_TRUE(MatchesText("SubnAdmGetTable.PathRecord", "rmpp.type", "2", ack));
}

TEST(FieldValue, RefusesWhatDoesNotFit) {
  EXPECT_THAT(FieldValue::Parse(kReq.local_qpn, "0x1000000"), IsRefused("has 24 bits"));
  EXPECT_THAT(FieldValue::Parse(kReq.local_qpn, "-1"), IsRefused("takes a number"));
  EXPECT_THAT(FieldValue::Parse(kReq.private_data, std::string(93, 'x'), true),
              IsRefused("has 92"));
  EXPECT_THAT(FieldValue::Parse(kReq.private_data, "hex:0"), IsRefused("two digits"));
  EXPECT_THAT(FieldValue::Parse(kReq.primary_local_port_gid, "5"), IsRefused("takes a GID"));
}

TEST(FieldValue, EveryFieldKeepsItsValueAndTouchesOnlyItsOwnBits) {
  sim::Random random(1, "fields");
  for (const AttributeEntry& entry : AttributeList()) {
    for (const FieldSpec& field : entry.fields) {
      if (field.floats) continue;
      Mad source;
      for (uint8_t& byte : source.bytes) byte = random.Next();
      const FieldValue value = FieldValue::Read(field, source);
      Mad target;
      value.WriteTo(target);
      for (unsigned bit = 0; bit < Mad::kSize * 8; ++bit) {
        const bool inside = bit >= field.bit_offset && bit < field.bit_offset + field.bit_width;
        const int mask = 0x80 >> bit % 8;
        if ((target.bytes[bit / 8] & mask) != (inside ? source.bytes[bit / 8] & mask : 0)) {
          FAIL() << entry.name << "." << field.name << " bit " << bit;
        }
      }
      ASSERT_OK_AND_ASSIGN(const FieldValue parsed, FieldValue::Parse(field, value.text()));
      EXPECT_TRUE(parsed.HoldsIn(source)) << entry.name << "." << field.name;
    }
  }
}

TEST(Describe, WritesAMadAsAScenarioWould) {
  Mad rej = MakeMad(MgmtClass::kCm, Method::kSend, UMAD_CM_ATTR_REJ);
  rej.Set(kRej.remote_comm_id, CommId(0x77))
      .Set(kRej.reason, 28)
      .Set(kRej.private_data, {'n', 'o'});
  EXPECT_EQ(Describe(rej, Detail::kBrief), "REJ remote_comm_id=0x77 reason=28");
  EXPECT_EQ(Describe(rej, Detail::kFull), "REJ remote_comm_id=0x77 reason=28 private_data=\"no\"");
}

TEST(MatchForm, AMadHasTheKeyOfExactlyThoseMatchesThatItMeets) {
  sim::Random random(1);
  int matches = 0;
  for (int round = 0; round < 5000; ++round) {
    const auto node = [&] { return NodeId(random.Below(2)); };
    Match match{.type = MadType::Parse(random.Below(2) == 0 ? "*.*" : "SubnAdmGet.*").value()};
    if (random.Below(2) == 0) match.from = node();
    if (random.Below(2) == 0) match.to = node();
    MadSent sent{.mad = MakeMad(MgmtClass::kSubnAdm, Method::kGet, PathRecord::kId)};
    if (random.Below(4) != 0) sent.destination = node();
    for (const char* name : {"mad.status", "rmpp.type", "rmpp.active", "byte.90", "byte.91"}) {
      const absl::StatusOr<FieldSpec> field = MadType::Of(sent.mad).FindField(name);
      ASSERT_TRUE(field.ok()) << field.status();
      FieldValue{*field, random.Below(2)}.WriteTo(sent.mad);
      if (random.Below(4) == 0) match.fields.push_back({*field, random.Below(2)});
    }
    const NodeId sender = node();
    const bool is_met = match.Matches(sender, sent);
    ASSERT_EQ(MatchForm(match).KeyOf(sender, sent) == MatchForm::KeyOf(match), is_met) << round;
    matches += is_met ? 1 : 0;
  }
  EXPECT_GT(matches, 500);
}

TEST(Durations, AreExactInBothDirections) {
  for (const char* text : {"0s", "1ns", "4.096us", "1.5ms", "4.294967296s", "120s"}) {
    ASSERT_OK_AND_ASSIGN(const Duration duration, ParseDuration(text));
    EXPECT_EQ(FormatDuration(duration), text);
  }
  EXPECT_EQ(ParseDuration("1.5min").value(), std::chrono::seconds(90));
  EXPECT_EQ(FormatRoughly(IbTimeout(20)), "4.295s");
  for (const char* text : {"5", "s", "1h", "-1s", "1.2.3s", "0.5ns", "999999999999min"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(Text, ControlCharactersAndBrokenUtf8AreEscaped) {
  EXPECT_EQ(Printable("n\xc3\xb6"
                      "de\x1b[2J\xc2\x9b\xff"),
            "n\xc3\xb6"
            "de\\x1b[2J\\xc2\\x9b\\xff");
  EXPECT_EQ(QuotedIfNeeded("a \"b\""), R"("a \"b\"")");
}

}  // namespace
}  // namespace weft::mad
