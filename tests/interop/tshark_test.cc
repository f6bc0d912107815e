// Wireshark reads the captures that we write.
#include "tests/interop/tshark.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "mad/wire/attribute_list.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"
#include "tests/interop/random_mads.h"
#include "tests/support/files.h"
#include "tests/support/status.h"
#include "traces/pcap/pcap_writer.h"

namespace weft::test {
namespace {

using ::testing::IsSupersetOf;

mad::Event Sending(const mad::Mad& mad) {
  const mad::Address to = mad.is_smp() ? mad::SmiAddress(Lid(2)) : mad::Address{Lid(2)};
  return {.body = mad::MadSent{.mad = mad, .to = to, .source_lid = Lid(1)}};
}

// Also expects that tshark has no complaint about any frame.
std::vector<TsharkFrame> Dissect(const std::vector<mad::Event>& events,
                                 std::vector<std::string> fields) {
  const TempDir dir;
  const auto writer = traces::PcapWriter::Create(dir.Path("run.pcap")).value();
  for (const mad::Event& event : events) writer->OnEvent(event);
  EXPECT_OK(writer->Close());
  fields.insert(fields.end(), {"_ws.malformed", "_ws.expert.message"});
  std::vector<TsharkFrame> frames = RunTshark(dir.Path("run.pcap"), fields);
  for (size_t i = 0; i < frames.size(); ++i) {
    EXPECT_FALSE(frames[i].contains("_ws.malformed") || frames[i].contains("_ws.expert.message"))
        << "frame " << i + 1 << ": " << frames[i]["_ws.expert.message"];
  }
  return frames;
}

// MADs, each with the fields to compare in it.
class Comparison {
 public:
  void Add(const mad::Mad& mad, const std::vector<TsharkField>& fields) {
    events_.push_back(Sending(mad));
    fields_.push_back(fields);
    for (const TsharkField& field : fields) names_.push_back(field.theirs);
  }

  void Run() const {
    const std::vector<TsharkFrame> frames = Dissect(events_, names_);
    ASSERT_EQ(frames.size(), events_.size());
    for (size_t i = 0; i < frames.size(); ++i) {
      ExpectSameFields(fields_[i], std::get<mad::MadSent>(events_[i].body).mad, frames[i]);
    }
  }

 private:
  std::vector<mad::Event> events_;
  std::vector<std::vector<TsharkField>> fields_;
  std::vector<std::string> names_;
};

TEST(Tshark, ReadsEveryFieldAsWeDo) {
  Comparison comparison;
  for (const TsharkType& known : TsharkTypes()) {
    for (const mad::Mad& mad : RandomMads(known.type)) comparison.Add(mad, known.fields);
  }
  comparison.Run();
}

TEST(Tshark, ReadsTrapDetailsAsWeDo) {
  const mad::MadType type = TypeNamed("SubnTrap.Notice");
  const auto detail = [&type](const char* ours, const char* theirs) {
    return TsharkField{FieldNamed(type, ours), absl::StrCat("infiniband.trap.", theirs)};
  };
  const std::map<uint16_t, std::vector<TsharkField>> traps = {
      {64, {detail("gid_addr", "gidaddr")}},
      {128, {detail("lid_addr", "lidaddr")}},
      {129, {detail("port_lid_addr", "lidaddr"), detail("port_no", "portno")}},
      {144,
       {detail("port_lid_addr", "lidaddr"), detail("other_local_changes", "otherlocalchanges"),
        detail("capability_mask", "capabilitymask")}}};
  Comparison comparison;
  for (const auto& [number, fields] : traps) {
    for (mad::Mad& mad : RandomMads(type)) {
      mad.set_payload(mad.payload<mad::Notice>().Set(mad::kNotice.trap_number, number));
      comparison.Add(mad, fields);
    }
  }
  comparison.Run();
}

TEST(Tshark, FindsNothingMalformedInAnyAttribute) {
  std::vector<mad::Event> events;
  for (const mad::AttributeEntry& entry : mad::AttributeList()) {
    if (!entry.mgmt_class.has_value()) continue;
    const bool cm = entry.mgmt_class == mad::MgmtClass::kCm;
    const mad::Mad blank =
        MakeMad(*entry.mgmt_class, cm ? mad::Method::kSend : mad::Method::kGetResp, entry.id);
    events.push_back(Sending(blank));
    mad::Mad random = RandomMads(mad::MadType::Of(blank)).front();
    if (entry.name == "MultiPathRecord") {
      // Counts of more GIDs than the MAD holds would make it malformed indeed.
      random.set_payload(random.payload<mad::MultiPathRecord>()
                             .Set(mad::kMultiPathRecord.sgid_count, 2)
                             .Set(mad::kMultiPathRecord.dgid_count, 3));
    }
    events.push_back(Sending(random));
  }
  EXPECT_EQ(Dissect(events, {"frame.number"}).size(), events.size());
}

struct Framing {
  mad::Event event;
  TsharkFrame expected;
};

std::vector<Framing> Framings() {
  const mad::Mad query =
      MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGet, mad::PathRecord::kId, 0x01020304)
          .Set(mad::kHeader.tid, Tid(0x1122334455667788))
          .Set(mad::kSa.component_mask, 0x30);
  const mad::Address peer{
      .lid = Lid(0x123), .sl = 5, .grh = mad::Grh{*ParseGid("fe80::7"), 0, 63, 0x42, 0xabcde}};
  const mad::Mad smp = MakeDirectedSmp(mad::Method::kGet, mad::NodeInfo::kId, 0, {1, 7, 3});
  return {{{.time = Time(Duration(4'294'967'297)),
            .body = mad::MadSent{query, peer, 1, Lid(0x456), PKey(0x8001)}},
           {{"frame.time_epoch", "4.294967297"},
            {"infiniband.lrh.vl", "0x00"},
            {"infiniband.lrh.sl", "5"},
            {"infiniband.lrh.dlid", "291"},
            {"infiniband.lrh.slid", "1110"},
            {"infiniband.lrh.pktlen", "82"},
            {"infiniband.grh.paylen", "280"},
            {"infiniband.grh.dgid", "fe80::7"},
            {"infiniband.grh.hoplmt", "63"},
            {"infiniband.grh.tclass", "66"},
            {"infiniband.grh.flowlabel", "703710"},
            {"infiniband.bth.p_key", "32769"},
            {"infiniband.bth.destqp", "0x000001"},
            {"infiniband.deth.q_key", "0x0000000080010000"},
            {"infiniband.deth.srcqp", "0x00000001"},
            {"infiniband.mad.transactionid", "0x1122334455667788"},
            {"infiniband.mad.attributemodifier", "0x01020304"},
            {"infiniband.sa.componentmask", "0x0000000000000030"}}},
          {{.body = mad::MadReceived{query, peer, 1, Lid(0x456)}},
           {{"infiniband.lrh.dlid", "1110"},
            {"infiniband.lrh.slid", "291"},
            {"infiniband.grh.sgid", "fe80::7"}}},
          {{.body = mad::MadSent{smp, mad::kDirectedAddress, 1, Lid(9)}},
           {{"infiniband.lrh.vl", "0x0f"},
            {"infiniband.lrh.dlid", "65535"},
            {"infiniband.lrh.slid", "65535"},
            {"infiniband.bth.destqp", "0x000000"},
            {"infiniband.deth.srcqp", "0x00000000"},
            {"infiniband.smpdirected.hopcount", "0x03"},
            {"infiniband.smpdirected.initialpath", "00010703" + std::string(120, '0')}}}};
}

TEST(Tshark, ReadsTimesAndAddresses) {
  const std::vector<Framing> framings = Framings();
  // This one has been captured already, as it was sent.
  std::vector<mad::Event> events = {{.body = mad::MadReceived{.sent = mad::EventId(1)}}};
  std::vector<std::string> names;
  for (const Framing& framing : framings) {
    events.push_back(framing.event);
    for (const auto& [name, value] : framing.expected) names.push_back(name);
  }
  const std::vector<TsharkFrame> frames = Dissect(events, names);
  ASSERT_EQ(frames.size(), framings.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    EXPECT_THAT(frames[i], IsSupersetOf(framings[i].expected));
  }
}

}  // namespace
}  // namespace weft::test
