#include <gmock/gmock.h>
#include <zlib.h>

#include <array>
#include <set>
#include <sstream>

#include "absl/strings/escaping.h"
#include "sim/random.h"
#include "tests/support/files.h"
#include "tests/support/status.h"
#include "traces/file/digest.h"
#include "traces/file/trace_reader.h"
#include "traces/file/trace_writer.h"
#include "traces/recent_mads.h"
#include "traces/text/ladder.h"

namespace weft::traces {
namespace {

using mad::EventId;
using test::FailsWith;
using Events = std::vector<mad::Event>;

// Every kind of event, with no member at its default.
Events EveryKind() {
  mad::Mad req = MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, 0x10);
  mad::Mad changed = req;
  changed.bytes.back() = 1;
  const mad::Address peer{Lid(1), Qpn(2), QKey(3), 4, 5, 6, mad::Grh{{7, Guid(8)}, 9, 10, 11, 12}};
  const std::vector<mad::EventBody> bodies = {
      mad::MadSent{req, peer, 2, Lid(13), PKey(14), NodeId(0)},
      mad::MadFaulted{EventId(2), mad::MadFaulted::Kind::kRewritten, Duration(15)},
      mad::MadReceived{req, peer, 3, Lid(16), PKey(17), EventId(2)},
      mad::MadReceived{changed, {}, 3, Lid(16), PKey(17), EventId(2)},
      mad::MadReceived{},
      mad::MadLost{EventId(2), "link down"},
      mad::StateChanged{mad::Subject::kNode, 18, "ON", "OFF", "poweroff"},
      mad::Raised{mad::Subject::kQp, 19, "PATH_ERROR", -110},
      mad::Named{mad::Subject::kAltPath, 20, "not \xff UTF-8"},
      mad::StaleConnection{mad::StaleConnection::Identifier::kQpn, "REP", Guid(21), CommId(22),
                           Qpn(23), CommId(24), "TIMEWAIT", Duration(25)},
      mad::TimerFired{"retry"},
      mad::Logged{mad::Severity::kError, "sm", std::string("a\0b", 3)},
      mad::StatementRun{26, "sleep 1s"},
      mad::DataLost{{"send", Qpn(27), Qpn(28), Lid(29), Psn(30), 31}, "no route"},
      mad::DataDelayed{{"ACK", Qpn(32), Qpn(33), Lid(34), Psn(35), 36}, Duration(37)},
      mad::Waiting{mad::Subject::kSm, 38, "take over", Duration(39), "polls", 40, 41,
                   Duration(42)}};
  Events events;
  for (const mad::EventBody& body : bodies) {
    const uint32_t count = events.size();
    events.push_back({EventId(2 * count + 2), EventId(count), Time(Duration(1000 * count)),
                      count % 2 == 0 ? NodeId(count / 2) : mad::kNoNode, body});
  }
  return events;
}

std::string DigestOf(const Events& events) {
  Digest digest;
  for (const mad::Event& event : events) digest.OnEvent(event);
  return digest.hex();
}

TEST(Digest, CoversTheEnvelopeTheOrderAndWhereTextEnds) {
  const mad::Event plain{.body = mad::Logged{.component = "ab", .text = "c"}};
  const mad::Event other{.body = mad::Logged{.component = "a", .text = "bc"}};
  const std::vector<Events> runs = {{},
                                    {plain},
                                    {other},
                                    {plain, other},
                                    {other, plain},
                                    {{.id = EventId(1), .body = plain.body}},
                                    {{.cause = EventId(1), .body = plain.body}},
                                    {{.time = Time(Duration(1)), .body = plain.body}},
                                    {{.node = NodeId(1), .body = plain.body}},
                                    {{.body = mad::MadSent{}}},
                                    {{.body = mad::MadSent{.destination = NodeId(0)}}}};
  std::set<std::string> digests;
  for (const Events& run : runs) digests.insert(DigestOf(run));
  EXPECT_EQ(digests.size(), runs.size());
}

TEST(Digest, IsNotChangedByBeingRead) {
  Events events = EveryKind();
  events.push_back({.body = mad::Logged{.text = std::string(20'000, 'x')}});
  Digest digest;
  for (const mad::Event& event : events) {
    digest.OnEvent(event);
    EXPECT_THAT(digest.hex(), testing::MatchesRegex("[0-9a-f]{16}"));
  }
  EXPECT_EQ(digest.hex(), DigestOf(events));
}

class TraceFile : public testing::Test {
 protected:
  // Returns the file's bytes.
  std::string Record(const Events& events) {
    const auto writer = TraceWriter::Create(path_, header_).value();
    for (const mad::Event& event : events) writer->OnEvent(event);
    EXPECT_OK(writer->Close(end_));
    return test::ReadFile(path_);
  }

  // Reads as far as it can into read_.
  absl::Status Read() {
    read_.clear();
    WEFT_ASSIGN_OR_RETURN(reader_, TraceReader::Open(path_));
    while (true) {
      WEFT_ASSIGN_OR_RETURN(const std::optional<mad::Event> event, reader_->Next());
      if (!event.has_value()) return absl::OkStatus();
      read_.push_back(*event);
    }
  }

  void Replace(const std::string& bytes) { dir_.Write("run.trace", bytes); }

  std::string Uncompressed() const {
    std::array<char, 4096> bytes{};
    gzFile file = gzopen(path_.c_str(), "rb");
    const size_t size = gzfread(bytes.data(), 1, bytes.size(), file);
    gzclose(file);
    return {bytes.data(), size};
  }

  const test::TempDir dir_;
  const std::string path_ = dir_.Path("run.trace");
  const TraceHeader header_{
      "a.weft",    "fabric pair\n\xff",           {{"a.topo", "Switch 8"}}, 7, {"host0", "\x1b[2J"},
      {NodeId(1)}, {{NodeId(0), 1, NodeId(1), 8}}};
  const TraceEnd end_{"0123456789abcdef", true, "nothing", 3, mad::EventId(2)};
  std::unique_ptr<TraceReader> reader_;
  Events read_;
};

TEST_F(TraceFile, GivesBackEveryKindOfEvent) {
  std::set<size_t> kinds;
  for (const mad::Event& event : EveryKind()) kinds.insert(event.body.index());
  ASSERT_EQ(kinds.size(), std::variant_size_v<mad::EventBody>);

  Record(EveryKind());
  ASSERT_OK(Read());
  EXPECT_EQ(reader_->header(), header_);
  EXPECT_EQ(DigestOf(read_), DigestOf(EveryKind()));
  EXPECT_EQ(reader_->end(), end_);
}

TEST_F(TraceFile, LeavesNothingOfAnEventInTheNextOfItsKind) {
  Events events;
  for (const mad::Event& full : EveryKind()) {
    const auto blank = [](const auto& body) {
      return mad::EventBody(std::decay_t<decltype(body)>());
    };
    events.push_back({.id = EventId(events.size() + 1), .node = NodeId(1), .body = full.body});
    events.push_back({.id = EventId(events.size() + 1), .body = std::visit(blank, full.body)});
  }
  Record(events);
  ASSERT_OK(Read());
  EXPECT_EQ(DigestOf(read_), DigestOf(events));
}

TEST_F(TraceFile, StoresAMadOnceWhileItIsRecent) {
  sim::Random random(1, "mads");
  const auto bytes_per_mad = [&](size_t in_flight) {
    Events events(2 * in_flight);
    for (size_t i = 0; i < in_flight; ++i) {
      mad::Mad mad;
      for (uint8_t& byte : mad.bytes) byte = random.Next();
      events[i] = {.id = EventId(i + 1), .body = mad::MadSent{mad}};
      events[in_flight + i] = {.id = EventId(in_flight + i + 1),
                               .body = mad::MadReceived{.mad = mad, .sent = events[i].id}};
    }
    const size_t size = Record(events).size();
    EXPECT_OK(Read());
    EXPECT_EQ(DigestOf(read_), DigestOf(events));
    return size / in_flight;
  };
  EXPECT_LT(bytes_per_mad(RecentMads::kCapacity), 300);
  EXPECT_GT(bytes_per_mad(2 * RecentMads::kCapacity), 384);
}

TEST_F(TraceFile, ReadsUpToAnyCutAndSaysSo) {
  const Events events = EveryKind();
  const std::string whole = Record(events);
  std::set<size_t> counts;
  for (size_t size = 0; size < whole.size(); ++size) {
    Replace(whole.substr(0, size));
    EXPECT_THAT(Read(), testing::AnyOf(FailsWith(absl::StatusCode::kDataLoss, "is cut short"),
                                       FailsWith(absl::StatusCode::kInvalidArgument, "not a Weft")))
        << size << " of " << whole.size() << " bytes";
    ASSERT_LE(read_.size(), events.size());
    EXPECT_EQ(DigestOf(read_), DigestOf(Events(events.begin(), events.begin() + read_.size())));
    counts.insert(read_.size());
  }
  EXPECT_EQ(counts.size(), events.size() + 1);
}

TEST_F(TraceFile, HoldsAllUpToTheCurrentStatementIfTheRunDies) {
  ASSERT_OK_AND_ASSIGN(const auto writer, TraceWriter::Create(path_, header_));
  for (const mad::Event& event : EveryKind()) writer->OnEvent(event);
  EXPECT_THAT(Read(), FailsWith(absl::StatusCode::kDataLoss, "cut short after 13 events"));
}

TEST_F(TraceFile, NoticesAChangedByte) {
  std::string bytes = Record(EveryKind());
  bytes[bytes.size() / 2] ^= 1;
  Replace(bytes);
  EXPECT_FALSE(Read().ok());
}

// zlib passes uncompressed bytes through, so these reach the decoder with no checksum in the way.
TEST_F(TraceFile, SurvivesMalformedRecords) {
  Record(EveryKind());
  const std::string sound = Uncompressed();
  sim::Random random(1, "damage");
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string bytes = sound;
    for (int i = 0; i <= round % 3; ++i) {
      bytes[random.Below(bytes.size())] = static_cast<char>(random.Next());
    }
    Replace(bytes);
    if (!Read().ok()) ++refused;
    std::ostringstream text;
    const auto ladder = Ladder::Create(header_.node_names, text);
    for (const mad::Event& event : read_) ladder->OnEvent(event);
    ladder->Flush();
    EXPECT_THAT(text.str(), testing::Not(testing::HasSubstr("\x1b")));
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 500);
}

TEST_F(TraceFile, RefusesWhatItCannotRead) {
  EXPECT_THAT(Read(), FailsWith(absl::StatusCode::kInvalidArgument, "run.trace: cannot read"));
  Replace("fabric star hosts=3\n");
  EXPECT_THAT(Read(), FailsWith(absl::StatusCode::kInvalidArgument, "not a Weft trace"));
  Replace("weft trace\n" + absl::HexStringToBytes("0412020863"));
  EXPECT_THAT(Read(), FailsWith(absl::StatusCode::kInvalidArgument, "has format 99"));
  Replace("weft trace\n" + absl::HexStringToBytes("ffffffffff"));
  EXPECT_THAT(Read(), FailsWith(absl::StatusCode::kDataLoss, "damaged"));
}

TEST_F(TraceFile, ReportsFailedWrites) {
  EXPECT_THAT(TraceWriter::Create(dir_.Path("no/such"), header_),
              FailsWith(absl::StatusCode::kInvalidArgument, "no/such"));
  ASSERT_OK_AND_ASSIGN(const auto writer, TraceWriter::Create("/dev/full", header_));
  EXPECT_THAT(writer->Close(end_), FailsWith(absl::StatusCode::kResourceExhausted, "No space"));
}

}  // namespace
}  // namespace weft::traces
