#include "traces/pcap/pcap_reader.h"

#include <byteswap.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "traces/pcap/packet_headers.h"

namespace weft::traces {
namespace {

using FrameDecoder = std::optional<MadPacket> (*)(mad::ByteSpan frame);

std::optional<MadPacket> DecodeErf(mad::ByteSpan frame) {
  constexpr size_t kExtensionBytes = 8;
  const std::optional<ErfHeader> erf = Take<ErfHeader>(frame);
  if (!erf || erf->Get(kErfHeader.type) != ErfHeader::kInfiniBand) return std::nullopt;
  for (bool more = erf->Get(kErfHeader.has_extension); more;) {
    if (frame.size() < kExtensionBytes) return std::nullopt;
    more = (frame[0] & 0x80) != 0;
    frame.remove_prefix(kExtensionBytes);
  }
  return DecodeInfiniBand(frame);
}

template <size_t HeaderBytes, size_t ProtocolOffset>
std::optional<MadPacket> DecodeCooked(mad::ByteSpan frame) {
  if (frame.size() < HeaderBytes) return std::nullopt;
  return DecodeEtherType(mad::ReadBits(&frame[ProtocolOffset], 0, 16), frame.subspan(HeaderBytes));
}

FrameDecoder DecoderFor(int link_type) {
  switch (link_type) {
    case DLT_ERF:
      return DecodeErf;
    case DLT_INFINIBAND:
      return DecodeInfiniBand;
    case DLT_EN10MB:
      return DecodeEthernet;
    case DLT_LINUX_SLL:
      return DecodeCooked<SLL_HDR_LEN, offsetof(sll_header, sll_protocol)>;
    case DLT_LINUX_SLL2:
      return DecodeCooked<SLL2_HDR_LEN, offsetof(sll2_header, sll2_protocol)>;
    default:
      return nullptr;
  }
}

// An ERF record has a time of its own, which is the more exact.
Time TimeOf(int link_type, const pcap_pkthdr& header, mad::ByteSpan frame) {
  const std::optional<ErfHeader> erf = link_type == DLT_ERF ? Take<ErfHeader>(frame) : std::nullopt;
  if (erf.has_value()) {
    const uint64_t time = bswap_64(erf->Get(kErfHeader.swapped_time));
    return Time(std::chrono::seconds(time >> 32) +
                Duration((time & UINT32_MAX) * std::nano::den >> 32));
  }
  // We ask for nanoseconds, so tv_usec holds them. The casts bound what a damaged file can claim.
  return Time(std::chrono::seconds(static_cast<uint32_t>(header.ts.tv_sec)) +
              Duration(static_cast<uint32_t>(header.ts.tv_usec)));
}

}  // namespace

bool IsCapture(const std::string& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  uint32_t magic = 0;
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&magic), sizeof magic);
  // pcap in microseconds and in nanoseconds, and pcapng.
  constexpr std::array<uint32_t, 3> kMagics = {0xa1b2c3d4, 0xa1b23c4d, 0x0a0d0d0a};
  return std::ranges::any_of(
      kMagics, [&](uint32_t known) { return magic == known || bswap_32(magic) == known; });
}

absl::StatusOr<Capture> ReadCapture(const std::string& path) {
  const auto message = [&path](absl::string_view cause) {
    const std::string prefix = path + ": ";
    return Printable(absl::StrCat(prefix, absl::StripPrefix(cause, prefix)));
  };
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline_with_tstamp_precision(path.c_str(), PCAP_TSTAMP_PRECISION_NANO,
                                              error.data()),
      pcap_close);
  if (file == nullptr) return absl::InvalidArgumentError(message(error.data()));
  const int link_type = pcap_datalink(file.get());
  const FrameDecoder decode = DecoderFor(link_type);
  if (decode == nullptr) {
    return absl::InvalidArgumentError(
        message(absl::StrCat("the link is ", pcap_datalink_val_to_description_or_dlt(link_type),
                             ", not InfiniBand or Ethernet")));
  }

  Capture capture;
  for (uint64_t frame = 1;; ++frame) {
    pcap_pkthdr* header = nullptr;
    const u_char* bytes = nullptr;
    const int result = pcap_next_ex(file.get(), &header, &bytes);
    if (result == PCAP_ERROR) {
      capture.ending = absl::DataLossError(
          message(absl::StrCat("frame ", frame, ": ", pcap_geterr(file.get()))));
    }
    if (result != 1) return capture;
    const mad::ByteSpan captured(bytes, header->caplen);
    if (const std::optional<MadPacket> packet = decode(captured)) {
      capture.mads.push_back({frame, TimeOf(link_type, *header, captured), *packet});
    } else {
      ++capture.other_frames;
    }
  }
}

}  // namespace weft::traces
