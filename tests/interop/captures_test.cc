// We read captures from real adapters and from Linux as Wireshark does, and would write their
// bytes.
#include <gmock/gmock.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/events.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/sa_records.h"
#include "tests/interop/tshark.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status.h"
#include "traces/pcap/packet_headers.h"
#include "traces/pcap/pcap_reader.h"

namespace weft::test {
namespace {

// tshark shows an IPv4 GID and the private data of RDMA CM under other names.
void RestorePlainNames(const mad::Mad& mad, TsharkFrame& frame, std::vector<TsharkField>& fields) {
  if (mad::MadType::Of(mad).name() != "REQ") return;
  for (const std::string gid :
       {"infiniband.cm.req.prim_localgid", "infiniband.cm.req.prim_remotegid"}) {
    if (frame.contains(gid + "_ipv4")) frame[gid] = "::ffff:" + frame[gid + "_ipv4"];
  }
  if (frame.contains("infiniband.cm.req.ip_cm.sport")) {
    std::erase_if(fields,
                  [](const TsharkField& f) { return absl::EndsWith(f.theirs, ".private"); });
  }
}

void ExpectSameAddresses(const traces::MadPacket& packet, TsharkFrame& frame) {
  if (frame.contains("ip.src")) {
    ASSERT_TRUE(packet.global.has_value());
    EXPECT_EQ(FormatGid(packet.global->source), "::ffff:" + frame["ip.src"]);
    EXPECT_EQ(FormatGid(packet.global->destination), "::ffff:" + frame["ip.dst"]);
  } else {
    EXPECT_EQ(absl::StrCat(packet.source_lid.value()), frame["infiniband.lrh.slid"]);
    EXPECT_EQ(absl::StrCat(packet.destination_lid.value()), frame["infiniband.lrh.dlid"]);
  }
}

// Compares every MAD of the capture, and adds the types whose fields it compared to `seen`.
void CompareCapture(const std::string& path, std::set<std::string>& seen) {
  std::vector<std::string> names = TsharkFieldNames();
  names.insert(names.end(),
               {"frame.number", "frame.time_epoch", "ip.src", "ip.dst", "infiniband.lrh.slid",
                "infiniband.lrh.dlid", "infiniband.mad.transactionid",
                "infiniband.cm.req.prim_localgid_ipv4", "infiniband.cm.req.prim_remotegid_ipv4",
                "infiniband.cm.req.ip_cm.sport"});
  std::vector<TsharkFrame> frames = RunTshark(path, names);
  ASSERT_OK_AND_ASSIGN(const traces::Capture capture, traces::ReadCapture(path));
  EXPECT_OK(capture.ending);
  ASSERT_EQ(capture.mads.size() + capture.other_frames, frames.size());
  EXPECT_EQ(capture.mads.size(), std::count_if(frames.begin(), frames.end(), [](const auto& frame) {
              return frame.contains("infiniband.mad.transactionid");
            }));
  for (const auto& [number, time, packet] : capture.mads) {
    SCOPED_TRACE(absl::StrCat(path, ", frame ", number));
    TsharkFrame& frame = frames[number - 1];
    EXPECT_NEAR(std::chrono::duration<double>(time.time_since_epoch()).count(),
                std::stod(frame["frame.time_epoch"]), 2e-6);
    ExpectSameAddresses(packet, frame);
    for (auto [type, fields] : TsharkTypes()) {
      if (!type.Includes(packet.mad)) continue;
      RestorePlainNames(packet.mad, frame, fields);
      ExpectSameFields(fields, packet.mad, frame);
      seen.insert(type.name());
    }
  }
}

TEST(Captures, NativeMadsReadAsInTshark) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  std::set<std::string> seen;
  CompareCapture(SharedPath("captures/ib-ipoib-cm.pcap"), seen);
  CompareCapture(SharedPath("captures/ib-rc-write.pcap"), seen);
  EXPECT_THAT(seen, testing::IsSupersetOf(
                        {"REQ", "REP", "RTU", "SubnGetResp.SMInfo", "SubnAdmGetResp.PathRecord"}));
}

// tshark misreads this field of a REQ, but the sender copies it from the SA's answer.
TEST(Captures, AReqHasTheRateOfItsPathRecord) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  ASSERT_OK_AND_ASSIGN(const traces::Capture capture,
                       traces::ReadCapture(SharedPath("captures/ib-ipoib-cm.pcap")));
  const auto answer = std::adjacent_find(
      capture.mads.begin(), capture.mads.end(), [](const auto& first, const auto& second) {
        return mad::MadType::Of(first.packet.mad).name() == "SubnAdmGetResp.PathRecord" &&
               mad::MadType::Of(second.packet.mad).name() == "REQ";
      });
  ASSERT_NE(answer, capture.mads.end());
  const uint8_t rate = answer->packet.mad.payload<mad::PathRecord>().Get(mad::kPathRecord.rate);
  EXPECT_NE(rate, 0);
  EXPECT_EQ(std::next(answer)->packet.mad.Get(mad::kReq.primary_packet_rate), rate);
}

// Merged, so that tshark starts once. That also makes the file a pcapng.
TEST(Captures, RoceMadsReadAsInTshark) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const TempDir dir;
  std::vector<std::string> merge = {"mergecap", "-a", "-Fpcapng", "-w", dir.Path("linux.pcapng")};
  for (const auto& file : std::filesystem::directory_iterator(SharedPath("captures/linux"))) {
    if (file.path().extension() == ".pcap") merge.push_back(file.path());
  }
  ASSERT_EQ(RunProgram(merge).status, 0);
  std::set<std::string> seen;
  CompareCapture(dir.Path("linux.pcapng"), seen);
  EXPECT_THAT(seen, testing::IsSupersetOf({"REQ", "REP", "RTU", "REJ", "DREQ", "DREP"}));
}

// The packets of an ERF capture, from LRH to VCRC.
std::vector<std::vector<uint8_t>> NativePackets(const std::string& path) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline(path.c_str(), error.data()), pcap_close);
  std::vector<std::vector<uint8_t>> packets;
  pcap_pkthdr header{};
  while (const u_char* bytes = file ? pcap_next(file.get(), &header) : nullptr) {
    packets.emplace_back(bytes + traces::ErfHeader::kSize, bytes + header.caplen);
  }
  return packets;
}

TEST(Captures, OurPacketsAndCrcsAreThoseOfRealAdapters) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  constexpr int kCrcBytes = 6;
  int mads = 0;
  int global = 0;
  for (const std::vector<uint8_t>& real : NativePackets(SharedPath("captures/ib-ipoib-cm.pcap"))) {
    std::vector<uint8_t> ours(real.begin(), real.end() - kCrcBytes);
    traces::AppendCrcs(ours);
    EXPECT_EQ(ours, real);
    mad::ByteSpan bytes = real;
    const traces::Lrh lrh = traces::Take<traces::Lrh>(bytes).value();
    if (lrh.Get(traces::kLrh.next_header) == traces::LinkNextHeader::kGrh) ++global;
    if (const std::optional<traces::MadPacket> packet = traces::DecodeInfiniBand(real)) {
      EXPECT_EQ(traces::EncodeInfiniBand(*packet), real);
      ++mads;
    }
  }
  EXPECT_GT(mads, 0);
  EXPECT_GT(global, 0);
}

}  // namespace
}  // namespace weft::test
