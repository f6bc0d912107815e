// What needs no outside reader. tests/interop holds the comparisons with Wireshark and real
// adapters.
#include <gmock/gmock.h>

#include <array>

#include "absl/strings/escaping.h"
#include "tests/support/files.h"
#include "tests/support/status.h"
#include "traces/pcap/pcap_reader.h"
#include "traces/pcap/pcap_writer.h"

namespace weft::traces {
namespace {

mad::Mad CapturedSample() {
  return MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, 0x10).Set(mad::kHeader.tid, Tid(0x77));
}

// A little-endian pcap with one frame.
std::string PcapOf(uint16_t link_type, const std::string& frame) {
  const auto size = static_cast<uint32_t>(frame.size());
  std::string file;
  for (const uint32_t word : std::array<uint32_t, 10>{0xa1b2c3d4, 0x0004'0002, 0, 0, 65535,
                                                      link_type, 0, 0, size, size}) {
    for (int shift = 0; shift < 32; shift += 8) file += static_cast<char>(word >> shift);
  }
  return file + frame;
}

struct Encapsulation {
  const char* name;
  uint16_t link_type;
  std::string headers;  // In hex, up to the BTH.
  const char* source;
};

std::vector<Encapsulation> Encapsulations() {
  const std::string macs(24, '0');
  const std::string gids = "fe800000000000000000000000000001fe800000000000000000000000000002";
  const std::string grh = "6000000001181b40" + gids;
  const std::string udp = "c00012b701200000";
  const std::string ipv4 = "4500013400004000401100000a0000010a000002" + udp;
  const std::string lrh = "0003000200520001";
  return {{"RoCE v1", 1, macs + "8915" + grh, "fe80::1"},
          {"RoCE v2 in a VLAN", 1, macs + "810000050800" + ipv4, "::ffff:10.0.0.1"},
          {"RoCE v2 on IPv6", 1, macs + "86dd6000000001201140" + gids + udp, "fe80::1"},
          {"cooked", 113, std::string(28, '0') + "0800" + ipv4, "::ffff:10.0.0.1"},
          {"cooked v2", 276, "0800" + std::string(36, '0') + ipv4, "::ffff:10.0.0.1"},
          {"bare InfiniBand", 247, lrh + grh, "fe80::1"},
          {"ERF with an extension", 197,
           "00000000000000009504000000000000" + std::string(16, '0') + lrh + grh, "fe80::1"}};
}

TEST(PcapReader, FindsTheMadInEachEncapsulationAndNoneInAPartOfIt) {
  const test::TempDir dir;
  const mad::Mad mad = CapturedSample();
  for (const Encapsulation& kind : Encapsulations()) {
    SCOPED_TRACE(kind.name);
    const std::string frame =
        absl::HexStringToBytes(kind.headers + "6400ffff00000001000000008001000000000001") +
        std::string(mad.bytes.begin(), mad.bytes.end());
    ASSERT_OK_AND_ASSIGN(Capture capture,
                         ReadCapture(dir.Write("a.pcap", PcapOf(kind.link_type, frame))));
    ASSERT_EQ(capture.mads.size(), 1);
    EXPECT_EQ(capture.mads[0].packet.mad.bytes, mad.bytes);
    EXPECT_EQ(FormatGid(capture.mads[0].packet.global.value().source), kind.source);

    std::string parts = PcapOf(kind.link_type, "");
    constexpr size_t kFileHeaderBytes = 24;
    for (size_t size = 1; size < frame.size(); ++size) {
      parts += PcapOf(kind.link_type, frame.substr(0, size)).substr(kFileHeaderBytes);
    }
    ASSERT_OK_AND_ASSIGN(capture, ReadCapture(dir.Write("a.pcap", parts)));
    EXPECT_EQ(capture.other_frames, frame.size());
  }
}

TEST(PcapReader, ReadsOurOwnCaptureUpToACut) {
  const test::TempDir dir;
  ASSERT_OK_AND_ASSIGN(const auto writer, PcapWriter::Create(dir.Path("a.pcap")));
  const mad::Event event{.time = Time(Duration(1'000'000'001)),
                         .body = mad::MadSent{CapturedSample(), {Lid(2)}, 1, Lid(3)}};
  writer->OnEvent(event);
  writer->OnEvent(event);
  ASSERT_OK(writer->Close());
  std::string bytes = test::ReadFile(dir.Path("a.pcap"));
  bytes.pop_back();

  ASSERT_OK_AND_ASSIGN(const Capture capture, ReadCapture(dir.Write("a.pcap", bytes)));
  EXPECT_THAT(capture.ending, test::FailsWith(absl::StatusCode::kDataLoss, "a.pcap: frame 2: "));
  ASSERT_EQ(capture.mads.size(), 1);
  EXPECT_EQ(capture.mads[0].time, event.time);
  EXPECT_EQ(capture.mads[0].packet.source_lid, Lid(3));
  EXPECT_EQ(capture.mads[0].packet.mad.bytes, CapturedSample().bytes);
}

TEST(PcapReader, RefusesOtherFiles) {
  const test::TempDir dir;
  EXPECT_THAT(ReadCapture(dir.Write("a.txt", "Not a capture at all, but text.")),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "a.txt: "));
  EXPECT_THAT(ReadCapture(dir.Write("wifi.pcap", PcapOf(105, ""))),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "not InfiniBand or Ethernet"));
}

TEST(PcapWriter, ReportsAFullDisk) {
  ASSERT_OK_AND_ASSIGN(const auto writer, PcapWriter::Create("/dev/full"));
  EXPECT_THAT(writer->Close(), test::FailsWith(absl::StatusCode::kResourceExhausted, "No space"));
}

}  // namespace
}  // namespace weft::traces
