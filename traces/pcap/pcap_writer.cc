#include "traces/pcap/pcap_writer.h"

#include <byteswap.h>
#include <pcap/pcap.h>

#include <array>
#include <utility>

#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "traces/pcap/packet.h"
#include "traces/pcap/packet_headers.h"

namespace weft::traces {
namespace {

constexpr uint32_t kNanosecondPcapMagic = 0xa1b23c4d;

// Events give only the other end's GID, so our own is written as the unspecified address.
std::optional<GlobalRoute> RouteTo(const std::optional<mad::Grh>& grh) {
  if (!grh.has_value()) return std::nullopt;
  return GlobalRoute{.destination = grh->gid,
                     .hop_limit = grh->hop_limit,
                     .traffic_class = grh->traffic_class,
                     .flow_label = grh->flow_label};
}

MadPacket PacketTo(const mad::Address& peer, const mad::Mad& mad, Lid own_lid, PKey p_key) {
  return {.source_lid = peer.lid == kPermissiveLid ? kPermissiveLid : own_lid,
          .destination_lid = peer.lid,
          .sl = peer.sl,
          .global = RouteTo(peer.grh),
          .p_key = p_key,
          .source_qpn = mad.is_smp() ? kSmiQpn : kGsiQpn,
          .destination_qpn = peer.qpn,
          .q_key = peer.q_key,
          .mad = mad};
}

MadPacket Reversed(MadPacket packet) {
  std::swap(packet.source_lid, packet.destination_lid);
  std::swap(packet.source_qpn, packet.destination_qpn);
  if (packet.global.has_value()) std::swap(packet.global->source, packet.global->destination);
  return packet;
}

// Writes the file itself, because libpcap's pcap_dump reports no errors.
class ErfPcapWriter final : public PcapWriter {
 public:
  explicit ErfPcapWriter(OutputFile file) : file_(std::move(file)) {
    const pcap_file_header header{.magic = kNanosecondPcapMagic,
                                  .version_major = PCAP_VERSION_MAJOR,
                                  .version_minor = PCAP_VERSION_MINOR,
                                  .snaplen = UINT16_MAX,
                                  .linktype = DLT_ERF};
    WriteBytes(&header, sizeof header);
  }

  void OnEvent(const mad::Event& event) override {
    if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
      Capture(event.time, PacketTo(sent->to, sent->mad, sent->source_lid, sent->p_key));
    }
    const auto* received = std::get_if<mad::MadReceived>(&event.body);
    if (received != nullptr && received->sent == mad::EventId()) {
      Capture(event.time, Reversed(PacketTo(received->from, received->mad,
                                            received->destination_lid, received->p_key)));
    }
  }

  void OnPacket(const mad::DataPacket& packet) override {
    WriteFrame(packet.time, packet.start, packet.length);
  }

  absl::Status Close() override { return file_.Commit(); }

 private:
  void Capture(Time time, MadPacket packet) {
    packet.psn = Psn(packets_++);
    const std::vector<uint8_t> bytes = EncodeInfiniBand(packet);
    WriteFrame(time, bytes, bytes.size());
  }

  // `bytes` are the start of a packet of `length` bytes.
  void WriteFrame(Time time, const std::vector<uint8_t>& bytes, uint32_t length) {
    const auto size = static_cast<uint32_t>(ErfHeader::kSize + bytes.size());
    const auto seconds = static_cast<uint32_t>(time.time_since_epoch().count() / std::nano::den);
    const auto rest = static_cast<uint32_t>(time.time_since_epoch().count() % std::nano::den);
    // Rounded up, so that readers that truncate get the same nanosecond back.
    const uint64_t fraction = ((uint64_t{rest} << 32) + std::nano::den - 1) / std::nano::den;

    const std::array<uint32_t, 4> frame_header = {seconds, rest, size,
                                                  static_cast<uint32_t>(ErfHeader::kSize + length)};
    ErfHeader erf;
    erf.Set(kErfHeader.swapped_time, bswap_64(uint64_t{seconds} << 32 | fraction))
        .Set(kErfHeader.type, ErfHeader::kInfiniBand)
        .Set(kErfHeader.varying_length, true)
        .Set(kErfHeader.record_length, size)
        .Set(kErfHeader.wire_length, length);
    WriteBytes(frame_header.data(), sizeof frame_header);
    WriteBytes(erf.bytes.data(), erf.bytes.size());
    WriteBytes(bytes.data(), bytes.size());
  }

  void WriteBytes(const void* bytes, size_t size) {
    file_.Write(absl::string_view(static_cast<const char*>(bytes), size));
  }

  OutputFile file_;
  uint32_t packets_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PcapWriter>> PcapWriter::Create(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  return std::make_unique<ErfPcapWriter>(std::move(file));
}

}  // namespace weft::traces
